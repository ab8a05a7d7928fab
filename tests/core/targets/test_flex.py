import numpy as np
import pytest

import tensorplan as tp
from gpu_models import Net, ones


def handovers(net):
    problem = tp.load(net.write())
    return {each.name: (each.copied, each.extra_bytes) for each in problem.handovers}


def add_strings(net, words, text=b""):
    data = np.frombuffer(np.array(words, "<i4").tobytes() + text, np.uint8)
    net.constant("bytes", data)
    net.add("text", [max(words[0], 0)], "string", buffer=len(net.model.buffers) - 1)
    return net.op("FlexHash", ["text"], "y")


def test_only_the_inputs_of_a_group_are_handed_over(tmp_path):
    net = Net(tmp_path, x=[10]).op("FlexErf", ["x"], "a").op("FlexErf", ["a"], "b").op("RELU", ["b"], "c")
    problem = tp.load(net.op("FlexErf", ["c"], "y").op("flexLower", ["y"], "z").write())
    assert [(each.name, each.operator, each.extra_bytes) for each in problem.handovers] == [("x", 0, 40), ("c", 3, 40)]
    assert ("Flex copies in host memory", 80) in [(each.name, each.nbytes) for each in problem.beside]


def test_a_constant_is_reused_if_its_place_in_the_file_is_aligned(tmp_path):
    seen = set()
    for padding in range(32):
        net = Net(tmp_path, x=[1])
        net.op("FlexAdd", ["x", np.full(1000, 7, np.float32)], "y").op("ABS", [ones(padding + 1)], "z", shape=[1])
        offset = net.write().read_bytes().index(np.full(1000, 7, np.float32).tobytes())
        assert handovers(net)["constant 2"] == ((True, 4000) if offset % 64 else (False, 0))
        seen.add(offset % 64 == 0)
    assert seen == {True, False}


@pytest.mark.parametrize(("kind", "handling"), [("FlexErf", (False, 0)), ("FlexStridedSlice", (True, 12))])
def test_a_variable_is_reused_unless_its_reader_may_keep_it(tmp_path, kind, handling):
    net = Net(tmp_path)
    net.add("state", [3], isVariable=True)
    assert handovers(net.op(kind, ["state"], "y")) == {"state": handling}


@pytest.mark.parametrize(
    ("words", "text", "extra"),
    [
        ([2, 16, 18, 18], b"AB", 48),
        ([1, 12, 112], b"x" * 100, 136),
        ([1, 12, 34], b"x" * 22, 24),
        ([1, 12, 35], b"x" * 23, 72),
    ],
)
def test_strings_are_converted(tmp_path, words, text, extra):
    assert handovers(add_strings(Net(tmp_path), words, text)) == {"text": (True, extra)}


@pytest.mark.parametrize("words", [[-1, 8], [3, 20, 20], [2, 16, 18, 17], [1, 8, 12], [1, 12, 99]])
def test_damaged_strings_are_named(tmp_path, words):
    with pytest.raises(tp.InputError, match=r"tensor 'text': .*strings"):
        handovers(add_strings(Net(tmp_path), words, b"AB"))


def test_what_only_a_run_can_tell_is_a_minimum_and_what_tensorflow_holds_stays_there(tmp_path):
    net = Net(tmp_path)
    net.add("text", [3], "string")
    net.add("list", [], "variant")
    net.op("VAR_HANDLE", [], "handle", shape=[1], dtype="resource")
    net.op("FlexOne", ["text", "list", "handle"], "held", dtype="string").op("FlexTwo", ["text"], "a")
    net.op("RELU", ["a"], "b").op("FlexThree", ["b", "held"], "y")
    found = [(each.name, each.copied, each.extra_bytes, each.is_minimum) for each in tp.load(net.write()).handovers]
    assert found == [
        ("text", True, 72, True),
        ("list", False, 0, False),
        ("handle", True, 0, True),
        ("b", True, 12, False),
    ]
