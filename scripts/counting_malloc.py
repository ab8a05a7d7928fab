"""The heap's true peak while LiteRT or onnxruntime loads a model and runs it twice.

Tests and benchmarks take it as their reference.
It shares nothing with the product's own measurement, and needs glibc and a C compiler.
"""

import ctypes
import os
import subprocess
import sys
from pathlib import Path

_RESOLVERS = {"litert": "BUILTIN_WITHOUT_DEFAULT_DELEGATES", "xnnpack": "AUTO"}


def build(folder: Path) -> Path:
    library = folder / "counting_malloc.so"
    subprocess.run(["cc", "-O2", "-shared", "-fPIC", Path(__file__).with_suffix(".c"), "-o", library], check=True)
    return library


def true_peak(library: Path, model: Path, target: str, threads: int = 1, sample: Path | None = None) -> int | None:
    """Return None if the model does not run. For onnxruntime, `sample` has the inputs."""
    command = [sys.executable, __file__, str(model), target, str(sample or threads)]
    environment = {**os.environ, "LD_PRELOAD": str(library), "ORT_DISABLE_TELEMETRY": "1"}
    run = subprocess.run(command, env=environment, capture_output=True, check=False)
    return None if run.returncode else int(run.stdout)


def _counter() -> ctypes.CDLL:
    counter = ctypes.CDLL(None)
    counter.restart_counting.restype = counter.highest_count.restype = ctypes.c_long
    return counter


def _count_session(model: str, _target: str, sample: str) -> int:
    import numpy as np
    import onnxruntime
    from onnxruntime.datasets import get_example

    inputs, options, counter = dict(np.load(sample)), onnxruntime.SessionOptions(), _counter()
    options.intra_op_num_threads = 1
    onnxruntime.InferenceSession(get_example("sigmoid.onnx")).run(None, {"x": np.zeros((3, 4, 5), np.float32)})
    onnxruntime.set_seed(0)
    before = counter.restart_counting()
    session = onnxruntime.InferenceSession(model, options)
    for _ in range(2):
        session.run(None, inputs)
    return int(counter.highest_count() - before)


def _count(model: str, target: str, threads: str) -> int:
    import numpy as np
    from ai_edge_litert import schema_py_generated as schema
    from ai_edge_litert.interpreter import Interpreter, OpResolverType

    content, counter = Path(model).read_bytes(), _counter()
    main, types = schema.Model.GetRootAs(content).Subgraphs(0), vars(schema.TensorType)
    inputs = {}
    for index in map(main.Inputs, range(main.InputsLength())):
        tensor = main.Tensors(index)
        dtype = next(name.lower() for name, code in types.items() if code == tensor.Type())
        inputs[index] = np.ones(list(map(tensor.Shape, range(tensor.ShapeLength()))), dtype)
    before, kernels = counter.restart_counting(), OpResolverType[_RESOLVERS[target]]
    interpreter = Interpreter(model_content=content, num_threads=int(threads), experimental_op_resolver_type=kernels)
    interpreter.allocate_tensors()
    for _ in range(2):
        for index, values in inputs.items():
            interpreter.set_tensor(index, values)
        interpreter.invoke()
    return int(counter.highest_count() - before)


if __name__ == "__main__":
    print((_count if sys.argv[2] in _RESOLVERS else _count_session)(*sys.argv[1:]))
