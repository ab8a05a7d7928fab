"""Refuse, before any reader starts, a file that is too large or is of a kind that cannot be planned."""

import re
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path, PurePosixPath
from zipfile import BadZipFile, ZipFile

from tensorplan._support.errors import InputError
from tensorplan._support.units import format_bytes

MAX_MODEL_BYTES = 2**40  # models are mapped, so their size costs nothing
MAX_TEXT_BYTES = 2**31
MAX_UNPACKED_BYTES = 2**30  # what a zip, a gzip or a C file may put in memory

_KERAS = "a Keras model or checkpoint. Convert the model with tf.lite.TFLiteConverter, and open the .tflite file"
_PYTORCH = (
    "a PyTorch checkpoint or program. Export the model with torch.onnx.export, or run it under torch.profiler with "
    "profile_memory=True, and open the .onnx file or the trace"
)
_PICKLE = (
    "a Python pickle, such as a PyTorch checkpoint or memory snapshot. Export the model with torch.onnx.export, or "
    "open a trace from torch.profiler with profile_memory=True"
)
_WEIGHTS = "a {} file, which has weights but no graph. Export the model to .onnx or .tflite"
_TENSORFLOW = "a TensorFlow graph or checkpoint. Convert it with tf.lite.TFLiteConverter, and open the .tflite file"
_ORIGINAL = "{}. Open the .onnx or .tflite model that it was made from"

_BY_CONTENT = {
    rb"(?i)\s*<(!doctype )?html": "a saved web page. Download the file itself, from the page's raw or download link",
    rb"\s*version https://git-lfs": "a Git LFS pointer. Fetch the file itself with `git lfs pull`",
    rb"\xff\xfe|\xfe\xff": 'UTF-16 text. Save it as UTF-8 ("CSV UTF-8" in Excel)',
    rb"...\0FT\d\d": "a .ptd file, which has an ExecuTorch program's weights but no graph. Open the .pte file",
    rb"...\0BP\d\d": "a bundled ExecuTorch program, with its test cases. Open the .pte file that it was made from",
    rb"\x89HDF\r\n": _KERAS,
    rb"\x80\x02\x8a\x0al\xfc\x9cF": _PYTORCH,
    rb"\x80[\x02-\x05][\x95}\](c]": _PICKLE,
    rb'....\0{4}\{"': _WEIGHTS.format("safetensors"),
    rb"GGUF": _WEIGHTS.format("GGUF"),
    rb"..\0\0ORTM": _ORIGINAL.format("a model in onnxruntime's own format"),
}
_BY_SUFFIX = {
    (".keras", ".h5", ".hdf5"): _KERAS,
    (".pt", ".pth", ".pt2", ".ptl"): _PYTORCH,
    (".pkl", ".pickle"): _PICKLE,
    (".safetensors",): _WEIGHTS.format("safetensors"),
    (".pb", ".ckpt"): _TENSORFLOW,
    (".mlmodel", ".mlpackage"): "a Core ML model. Export the model that it was made from to .onnx or .tflite",
    (".espdl",): _ORIGINAL.format("an ESP-DL model"),
    (".engine", ".trt"): _ORIGINAL.format("a TensorRT engine"),
}
_BY_ZIP_ENTRY = {"data.pkl": _PYTORCH, "archive_format": _PYTORCH, "model.weights.h5": _KERAS}


def is_tflite(start: bytes) -> bool:
    return start[4:8] == b"TFL3"


def _is_pte(start: bytes) -> bool:
    return re.match(rb"...\0ET\d\d", start, re.DOTALL) is not None


def is_zip(start: bytes) -> bool:
    """MediaPipe puts some zeros first, to align the entries."""
    return start.lstrip(b"\0").startswith(b"PK\3\4")


def require_size(nbytes: int, most_bytes: int) -> None:
    if nbytes > most_bytes:
        raise InputError(f"it has {format_bytes(nbytes)}; the limit is {format_bytes(most_bytes)}. Split it.")


def screen_file(path: Path, most_bytes: int, *, may_be_zip: bool = False) -> None:
    require_size(path.stat().st_size, most_bytes)
    start = _start_of(path)
    screen_start(start)
    _refuse_renamed_pte(path, start)
    if is_zip(start) and not may_be_zip:
        _screen_zip(path)
        raise InputError("this is a zip. If it holds models, end its name in .zip. Save a spreadsheet as CSV.")


def screen_start(start: bytes) -> None:
    for pattern, what in _BY_CONTENT.items():
        if not is_tflite(start) and re.match(pattern, start, re.DOTALL):
            raise InputError(f"this is {what}.")


def refuse_checkpoint(entries: Iterable[str]) -> None:
    """Raise if these are the entries of a zip that a training framework saved."""
    for entry in map(PurePosixPath, entries):
        if entry.name in _BY_ZIP_ENTRY and len(entry.parts) <= 2:
            raise InputError(f"this is {_BY_ZIP_ENTRY[entry.name]}.")


def refuse_other_format(path: Path) -> None:
    """Raise if a file whose suffix has no reader is of a known kind."""
    if path.is_file():
        screen_start(start := _start_of(path))
        _refuse_renamed_pte(path, start)
        if is_tflite(start):
            raise InputError("this is a TFLite model under another name. End its name in .tflite.")
        _screen_zip(path)
    elif (path / "saved_model.pb").is_file():
        raise InputError(f"this is {_TENSORFLOW}.")
    for suffixes, what in _BY_SUFFIX.items():
        if path.suffix.lower() in suffixes and path.stat():
            raise InputError(f"by its name, this is {what}.")


def _refuse_renamed_pte(path: Path, start: bytes) -> None:
    if _is_pte(start) and path.suffix.lower() != ".pte":
        raise InputError("this is an ExecuTorch program under another name. End its name in .pte.")


def _screen_zip(path: Path) -> None:
    entries = []
    with suppress(BadZipFile, ValueError, NotImplementedError), ZipFile(path) as archive:
        entries = archive.namelist()
    refuse_checkpoint(entries)


def _start_of(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(256)
