"""The child process that holds onnxruntime. Its parent turns the telemetry off, which must precede the import."""

import json
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import onnxruntime as ort
from numpy.typing import NDArray
from onnxruntime.datasets import get_example

from tensorplan.graph.model import MappedFile, as_bytes
from tensorplan.runtimes.protocol import NO_MEMORY, Cause, Failure, Outputs, Profile, Run
from tensorplan.runtimes.serving import Session, serve_runs

_SWITCHES = ("enable_mem_pattern", "enable_cpu_mem_arena", "enable_mem_reuse")
_LEVELS = {"none": "ORT_DISABLE_ALL", "basic": "ORT_ENABLE_BASIC", "extended": "ORT_ENABLE_EXTENDED"}
_ONLY_FATAL, _AS_REQUESTED = 4, 1
_LACKS_MEMORY = re.compile("bad_alloc|Failed to allocate memory")
_LACKS_A_KERNEL = re.compile("NOT_IMPLEMENTED|not a registered function|Unsupported model IR|official support")
_LACKS_A_FILE = re.compile("External data path|No such file|file_size")
_NOISE = re.compile(r"\[ONNXRuntimeError\] : \d+ : \w+ : |Load model from .*? failed:|/onnxruntime_src/\S+ .*?\) ")
_LONGEST_MESSAGE = 400


class OnnxruntimeSession(Session):
    release = f"onnxruntime {ort.__version__}"
    errors = (Exception,)  # its own have no common base

    def __init__(self, run: Run) -> None:
        super().__init__(run)
        self._scratch = TemporaryDirectory(ignore_cleanup_errors=True)
        self._saved, self._folder = Path(self._scratch.name, "optimised.onnx"), run.folder
        self._source: Path | bytes = b""
        self._cause, self._outputs = Cause.FAILED, list[Any]()

    def prepare(self) -> None:
        """An application loads a file, which takes less than bytes do. Without weights there is no difference."""
        if self._folder is not None:
            from tensorplan.runtimes.onnx_files import without_links

            self._source, self._folder = without_links(as_bytes(self._run.model), self._folder)
        elif isinstance(self._run.model, MappedFile):
            self._source = self._run.model.path
        else:
            self._source = self._saved.with_name("model.onnx")
            self._source.write_bytes(as_bytes(self._run.model))
        if self._run.options.get("prepacked_weights"):
            options = self._saving(self._options())
            options.add_session_config_entry("session.save_external_prepacked_constant_initializers", "1")
            ort.InferenceSession(self._source, options, ["CPUExecutionProvider"])
            self._source, self._folder = self._saved, None

    def load(self) -> None:
        options = self._options()
        if self._run.options.get("arena_extend_strategy") == "same-as-requested":
            memory = ort.OrtMemoryInfo("Cpu", ort.OrtAllocatorType.ORT_ARENA_ALLOCATOR, 0, ort.OrtMemType.DEFAULT)
            ort.create_and_register_allocator(memory, ort.OrtArenaCfg({"arena_extend_strategy": _AS_REQUESTED}))
            options.add_session_config_entry("session.use_env_allocators", "1")
        if self._run.profiles:
            options = self._saving(options)
            options.enable_profiling, options.profile_file_prefix = True, str(self._saved.with_name("profile"))
        ort.set_seed(0)
        self._cause = Cause.REFUSED
        self._session = ort.InferenceSession(self._source, options, ["CPUExecutionProvider"])
        self._cause = Cause.FAILED

    def _options(self) -> Any:
        chosen, options = self._run.options, ort.SessionOptions()
        options.intra_op_num_threads = chosen.get("intra_op_num_threads", 1)
        for name in _SWITCHES:
            setattr(options, name, chosen.get(name, True))
        if level := _LEVELS.get(chosen.get("graph_optimization_level", "")):
            options.graph_optimization_level = getattr(ort.GraphOptimizationLevel, level)
        if chosen.get("disable_prepacking"):
            options.add_session_config_entry("session.disable_prepacking", "1")
        if self._folder is not None:
            options.add_session_config_entry("session.model_external_initializers_file_folder_path", str(self._folder))
        return options

    def _saving(self, options: Any) -> Any:
        options.optimized_model_filepath = str(self._saved)
        options.add_session_config_entry("session.optimized_model_external_initializers_file_name", "optimised.data")
        return options

    def infer(self, inputs: Sequence[NDArray[Any]]) -> None:
        self._outputs = []  # an application has used them by now
        self._outputs = self._session.run(
            None,
            {
                port.name: own.astype(str) if own.dtype.kind == "S" else own
                for port, own in zip(self._run.inputs, inputs, strict=True)
            },
        )

    def outputs(self) -> Outputs:
        by_name: Mapping[str, Any] = dict(
            zip((own.name for own in self._session.get_outputs()), self._outputs, strict=True)
        )
        return [_as_array(by_name[port.name]) for port in self._run.outputs]

    def profile(self) -> Profile:
        from tensorplan.runtimes.onnxruntime_profile import profile_of

        return profile_of(self._saved, json.loads(Path(self._session.end_profiling()).read_bytes()))

    def close(self) -> None:
        vars(self).pop("_session", None)
        self._scratch.cleanup()

    def failure(self, error: Exception) -> Failure:
        message = _NOISE.sub("", " ".join(str(error).split()))[:_LONGEST_MESSAGE].rstrip(".")
        if _LACKS_MEMORY.search(message):
            return NO_MEMORY
        if _LACKS_A_FILE.search(str(error)):
            return Failure(Cause.FAILED, "its weights are in other files, which could not be read")
        return Failure(Cause.NO_KERNEL if _LACKS_A_KERNEL.search(str(error)) else self._cause, message)


def _as_array(output: object) -> NDArray[Any]:
    """Sequences, maps and strings are compared as text. A tensor is copied, so that it lets go of the arena."""
    is_plain = isinstance(output, np.ndarray) and output.dtype.kind != "O"
    with np.printoptions(threshold=1 << 62):
        return np.array(output if is_plain else repr(output))


if __name__ == "__main__":
    ort.set_default_logger_severity(_ONLY_FATAL)
    # The library sets itself up in its first session, which no model is to be blamed for.
    ort.InferenceSession(get_example("sigmoid.onnx")).run(None, {"x": np.zeros((3, 4, 5), np.float32)})
    serve_runs(OnnxruntimeSession)
