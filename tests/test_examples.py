import numpy as np
import pytest
from ai_edge_litert.interpreter import Interpreter

import build_examples
import tensorplan as tp
from tensorplan_resources import EXAMPLES


def test_the_bundled_examples_are_what_the_script_builds(tmp_path):
    build_examples.build(tmp_path)
    for example in EXAMPLES:
        built, bundled = (tp.load(path).pools[0].records for path in (tmp_path / example.name, example))
        assert built.names == bundled.names
        assert all((getattr(built, part) == getattr(bundled, part)).all() for part in ("sizes", "first", "last"))


@pytest.mark.parametrize("example", EXAMPLES[:2])
def test_the_models_run_in_litert_with_the_sizes_that_we_plan(example):
    interpreter = Interpreter(str(example))
    interpreter.allocate_tensors()
    interpreter.invoke()
    real = {each["name"]: np.prod(each["shape"]) * 4 for each in interpreter.get_tensor_details()}
    records = tp.load(example).pools[0].records
    assert records.sizes.tolist() == [real[name] for name in records.names]
