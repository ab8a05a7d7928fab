"""LiteRT in its child process: what it relies on, and what it may take."""

import subprocess
import sys

import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import Interpreter

import tensorplan as tp
from micro_models import Net, small_cnn
from tensorplan._support import host

on_linux = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's limits")
MIB = 1 << 20


def test_the_private_members_that_are_used_are_there(tmp_path):
    interpreter = Interpreter(model_content=small_cnn(tmp_path / "model.tflite", "float32").read_bytes())
    native, (source,), (result,) = (
        interpreter._interpreter,
        interpreter.get_input_details(),
        interpreter.get_output_details(),
    )
    native.ResizeInputTensor(source["index"], np.int32([1, 16, 16, 3]), False, 0)
    native.AllocateTensors(0)
    native.SetTensor(source["index"], np.ones((1, 16, 16, 3), "f"), 0)
    native.Invoke(0)
    assert native.GetTensor(result["index"], 0).shape == tuple(native.TensorSize(result["index"], 0)) == (1, 648)


def test_a_model_is_resized_whose_bytes_malloc_would_give_back(tmp_path):
    """Above 128 kB, freed memory is unmapped at once."""
    net = Net("int8")
    x = net.value([1, 8, 8, 128], "x")
    path = net.save(tmp_path / "model.tflite", [x], [net.reduce("MEAN", net.windowed("CONV_2D", x, depth=300))])
    assert path.stat().st_size > 300_000
    assert tp.compare(tp.load(path, inputs={"x": (2, 10, 10, 128)})).total == 200 * (128 + 300)


@pytest.fixture
def computed_shape(tmp_path):
    """Only a run can tell the size of what follows its RESHAPE."""
    net = Net()
    x = net.value([1, 8], "x")
    shape = net.layer("SHAPE", [x], [2], schema.ShapeOptionsT(schema.TensorType.INT32), dtype="int32")
    y = net.layer("RESHAPE", [x, net.layer("NEG", [net.layer("NEG", [shape], dtype="int32")], dtype="int32")])
    outputs = [net.layer("NEG", [y]) for _ in range(8)]
    for index in (y, *outputs):
        net.graph.tensors[index].shapeSignature = [-1, -1]
    return net.save(tmp_path / "model.tflite", [x], outputs)


@on_linux
def test_learning_shapes_takes_no_more_than_is_free(computed_shape, monkeypatch):
    monkeypatch.setattr("tensorplan.runtimes.runtime.free_bytes", lambda: 64 * MIB)
    assert tp.compare(tp.load(computed_shape, inputs={"x": (1, 1000)})).total > 8 * 4000
    with pytest.raises(tp.InputError, match=r"too little free memory\. Try smaller shapes"):
        tp.load(computed_shape, inputs={"x": (1, 3 * MIB)})


@on_linux
def test_shapes_that_need_no_run_need_no_arena(tmp_path):
    net = Net()
    x = net.value([1, 8], "x")
    path = net.save(tmp_path / "model.tflite", [x], [net.layer("NEG", [net.layer("NEG", [x])])])
    assert tp.compare(tp.load(path, inputs={"x": (1 << 20, 1 << 20)})).total == 8 << 40


@on_linux
@pytest.mark.parametrize("limit", ["-v", "-d"])
def test_free_memory_heeds_ulimit(limit):
    program = "from tensorplan._support.host import free_bytes; print(free_bytes())"
    command = f"ulimit {limit} 1000000 && OPENBLAS_NUM_THREADS=1 {sys.executable} -c '{program}'"
    assert 0 < int(subprocess.run(command, shell=True, capture_output=True, check=True).stdout) < 1000000 << 10


@on_linux
def test_free_memory_heeds_a_containers_limit(tmp_path, monkeypatch):
    (tmp_path / "own").write_text("0::/pod/job\n")
    for folder, limit in (("pod/job", "max"), ("pod", 100 * MIB)):
        (tmp_path / folder).mkdir(parents=True, exist_ok=True)
        for name, text in {"max": limit, "current": 70 * MIB, "stat": f"anon 1\ninactive_file {20 * MIB}\n"}.items():
            (tmp_path / folder / f"memory.{name}").write_text(str(text))
    monkeypatch.setattr(host, "_CGROUPS", tmp_path)
    monkeypatch.setattr(host, "_OWN_CGROUPS", tmp_path / "own")
    assert host.free_bytes() == 50 * MIB
