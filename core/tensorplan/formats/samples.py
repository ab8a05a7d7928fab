"""A file of real inputs, as `numpy.savez` writes it. It is data: nothing in it is ever unpickled."""

import re
import zlib
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any
from zipfile import BadZipFile, ZipFile

import numpy as np
from numpy.typing import NDArray

from tensorplan._support.errors import InputError
from tensorplan._support.files import reading
from tensorplan._support.units import format_bytes
from tensorplan.graph import Graph
from tensorplan.graph.inputs import ModelInput, ShapeError, UnknownShapesError, described
from tensorplan.graph.sample import Sample
from tensorplan.runtimes.protocol import Cause, Failure
from tensorplan.runtimes.runtime import Runtime

_MOST_BYTES = 2 << 30
_HOW = "Write it like numpy.savez('sample.npz', input_name=array)."
_DECORATION = re.compile(r"^serving_default_|:\d+$")  # TensorFlow's, which a signature's users never see


def read_sample(path: Path, inputs: Sequence[ModelInput]) -> Sample:
    """Return an array for each of the inputs, by its name in the model."""
    with reading(path):
        arrays = _arrays(path)
        if len(arrays) == len(inputs) == 1:
            return Sample(path, {inputs[0].name: next(iter(arrays.values()))})
        return Sample(path, {port.name: _array_for(port, arrays, inputs) for port in inputs})


def in_types_of(sample: Sample, graph: Graph) -> Sample:
    """Convert the arrays to the inputs' types. numpy makes 64-bit numbers unasked, so only a loss is an error."""
    entries = graph.subgraphs[0], graph.main  # an ONNX model is fed at its outermost graph, whichever is planned
    dtypes = {entry.labels[index]: entry.tensors[index].dtype for entry in entries for index in entry.inputs}
    with reading(sample.path):
        return replace(sample, arrays={name: _cast(name, own, dtypes[name]) for name, own in sample.arrays.items()})


def sample_error(runtime: Runtime, failure: Failure) -> InputError:
    if failure.cause in (Cause.NO_MEMORY, Cause.CRASHED):
        return UnknownShapesError(
            f"{runtime.name} could not run the sample, since {failure.message}. Try a smaller one."
        )
    return ShapeError(f"{runtime.name} cannot run the sample: {failure.message}. Check its shapes and values.")


def _arrays(path: Path) -> dict[str, NDArray[Any]]:
    try:
        with ZipFile(path) as archive:
            if sum(entry.file_size for entry in archive.infolist()) > _MOST_BYTES:
                raise InputError(f"it unpacks to more than the limit of {format_bytes(_MOST_BYTES)}. Save less.")
            return {name.removesuffix(".npy"): _array(archive, name) for name in archive.namelist()}
    except (BadZipFile, zlib.error, EOFError, NotImplementedError, RuntimeError):
        raise InputError(f"this is no .npz file, or it is damaged. {_HOW}") from None


def _array(archive: ZipFile, name: str) -> NDArray[Any]:
    try:
        with archive.open(name) as file:
            return np.lib.format.read_array(file, allow_pickle=False)
    except ValueError:
        raise InputError(f"{name!r} is damaged, or holds Python objects, which are never loaded. {_HOW}") from None


def _array_for(port: ModelInput, arrays: Mapping[str, NDArray[Any]], inputs: Sequence[ModelInput]) -> NDArray[Any]:
    alike = [name for name in arrays if _plain(name) == _plain(port.name)]
    if port.name not in arrays and len(alike) != 1:
        held = ", ".join(map(repr, list(arrays)[:8])) or "nothing"
        raise InputError(f"it has no array {port.name!r}, but {held}. Save one for each input: {described(inputs)}.")
    return arrays[port.name if port.name in arrays else alike[0]]


def _plain(name: str) -> str:
    return _DECORATION.sub("", name).casefold()


def _cast(name: str, array: NDArray[Any], dtype: str) -> NDArray[Any]:
    if dtype == "string" and array.dtype.kind in "SU":
        return array
    if dtype in np.sctypeDict and array.dtype.kind in "biufc":
        with np.errstate(all="ignore"):
            cast = (array if np.dtype(dtype).kind == "c" else array.real).astype(dtype, order="C")
        if array.dtype.kind == cast.dtype.kind == "f" or np.array_equal(cast, array):
            return cast
    raise InputError(f"{name!r} has values of {array.dtype.name} that the model's {dtype} cannot hold. Convert them.")
