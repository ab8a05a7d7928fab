import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema

import tensorplan as tp
from shared_data import SHARED, read_json
from tflite_builder import ModelBuilder


def lifetimes(problem):
    records = problem.pools[0].records
    return dict(zip(records.names, zip(records.first.tolist(), records.last.tolist(), strict=True), strict=True))


def test_inputs_start_at_once_and_outputs_last_to_the_end(tmp_path):
    model = ModelBuilder()
    names = ["x", "late", "early", "unread", "middle", "y"]
    x, late, early, unread, middle, y = (model.tensor(name, [4]) for name in names)
    model.tensor("unused", [4])
    model.operator("SPLIT", [x], [early, unread, model.tensor("empty", [0])])
    model.operator("RELU", [x], [middle])
    model.operator("ADD", [middle, late], [y])
    problem = tp.load(model.save(tmp_path / "model.tflite", [x, late], [early, y]))
    expected = {"x": (0, 1), "late": (0, 2), "early": (0, 2), "unread": (0, 0), "middle": (1, 2), "y": (2, 2)}
    assert lifetimes(problem) == expected
    assert (problem.task_names, problem.warnings) == (("SPLIT", "RELU", "ADD"), ())
    assert problem.pools[0].details[0] == "float32 4"


def test_weights_and_variables_stand_beside_the_plan(tmp_path):
    model = ModelBuilder()
    stored, dense = model.constant("stored", np.ones(4, np.float16)), model.tensor("dense", [4], "float16")
    model.tensor("sharing the buffer", [4], "float16", buffer=1)
    weights, state = model.tensor("weights", [4]), model.tensor("state", [3], isVariable=True)
    quantised, x, y = model.tensor("quantised", [4], "int8"), model.tensor("x", [4]), model.tensor("y", [4])
    model.operator("DENSIFY", [stored], [dense])
    model.operator("DEQUANTIZE", [dense], [weights])
    model.operator("DEQUANTIZE", [quantised], [x])
    model.operator("SVDF", [x, weights, state], [y])
    problem = tp.load(model.save(tmp_path / "model.tflite", [quantised], [y]))
    assert list(lifetimes(problem)) == ["quantised", "x", "y"]
    assert [(each.name.split()[0], each.nbytes, each.certainty) for each in problem.beside] == [
        ("weights", 8, "exact"),
        ("expanded", 24, "exact"),
        ("variables", 12, "exact"),
        ("kernel", None, "unknown"),
    ]


def test_what_the_total_leaves_out_is_said(tmp_path):
    model = ModelBuilder()
    text, y = model.tensor("text", [1], "string"), model.tensor("y", [1, 4], shapeSignature=[-1, 4])
    model.operator("FlexHash", [text], [y])
    model.model.subgraphs.append(schema.SubGraphT())
    unknown, resizable, subgraphs = tp.load(model.save(tmp_path / "model.tflite", [text], [y])).warnings
    assert "minimum" in unknown
    assert "[1, 4] for 'y'" in resizable
    assert "1 other subgraph" in subgraphs


def test_empty_and_repeated_names_become_unique(tmp_path):
    model = ModelBuilder()
    tensors = [model.tensor(name, [1]) for name in ("", "twin", "twin", "lone")]
    problem = tp.load(model.save(tmp_path / "model.tflite", tensors, tensors))
    assert list(lifetimes(problem)) == ["tensor#0", "twin#1", "twin#2", "lone"]


@pytest.mark.shared
def test_every_corpus_model_opens_with_its_figures():
    plain, paths = read_json("corpus/plain.json"), sorted((SHARED / "corpus/tflite").iterdir())
    found = {}
    for path in paths:
        (pool,) = tp.compare(tp.load(path)).pools
        figures = {"records": len(pool.pool.records), "naive_total": pool.naive_total, "peak_live": pool.peak_live}
        found[f"tflite/{path.name}"] = figures
    expected = {name: figures for name, figures in plain.items() if name.startswith("tflite/")}
    assert {name: found[name] for name in expected} == expected
