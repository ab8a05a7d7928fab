"""A damaged .pte file gives a problem or one message. MUTATIONS in the environment makes a longer run."""

import os
import random
import struct
from contextlib import suppress

import pytest

import tensorplan as tp
from pte_programs import Method, chain, delegated, program, two_conds, with_caches

MUTATIONS = int(os.environ.get("MUTATIONS", "60"))


def looping():
    method = Method()
    return method.returning(method.map(method.input((4, 8)), lambda row: method.call("sin", method.view(row, (8,)))))


SAMPLES = {
    "conds": program(two_conds(), has_segments=False),
    "loop": program(looping()),
    "methods": program(with_caches("one", 2, arena=2), with_caches("other", 2, arena=2)),
    "delegate": program(delegated()),
}


def mutated(whole, chance):
    """Most numbers in a program are small indices, so those reach furthest into the reader."""
    data = bytearray(whole)
    for _ in range(chance.choice((1, 1, 2, 4))):
        place, way = chance.randrange(len(data) // 4) * 4, chance.random()
        if way < 0.6:
            data[place] = chance.randrange(32)
        elif way < 0.9:
            data[place + chance.randrange(4)] ^= 1 << chance.randrange(8)
        else:
            data[place : place + 4] = struct.pack("<i", chance.choice((-1, -2, 2**31 - 1, -(2**31))))
    return bytes(data)


@pytest.mark.parametrize("name", SAMPLES)
@pytest.mark.usefixtures("without_executorch")
def test_damage_gives_a_problem_or_a_message(write, tmp_path, name):
    chance, outcomes = random.Random(name), set()
    for number in range(MUTATIONS):
        path = write(mutated(SAMPLES[name], chance), "model.pte")
        try:
            problem = tp.load(path, overlap=number % 2)
        except tp.InputError as error:
            outcomes.add("message" if str(error).startswith(f"{path}: ") else str(error))
            continue
        outcomes.add("problem")
        comparison = tp.compare(problem, strategies=["offsets/skyline"], budget=10**6)
        with suppress(tp.ExportError, tp.InvalidPlanError):
            tp.export(comparison.plans, tmp_path / "out.pte", problem=problem)
    assert outcomes == {"problem", "message"}


def test_every_truncation_is_refused(write):
    whole = program(chain())
    for length in (*range(1, 48), *range(48, len(whole), 41)):
        with pytest.raises(tp.InputError, match=r"model.pte: (the file is damaged|this is not|its format is another)"):
            tp.load(write(whole[:length], "model.pte"))


def test_tables_that_share_their_bytes_cannot_make_reading_endless(write):
    method = Method()
    method.list_of([0] * 5000)
    for _ in range(5000):
        method.scalar(None)
    data = bytearray(program(method))
    start = data.index(struct.pack("<I", 5001)) + 4
    (first,) = struct.unpack_from("<I", data, start)
    struct.pack_into("<5001I", data, start, *(first - 4 * place for place in range(5001)))
    with pytest.raises(tp.InputError, match="the same bytes over and over"):
        tp.load(write(bytes(data), "model.pte"))


@pytest.mark.parametrize(
    ("name", "content", "words"),
    [
        ("model.bin", SAMPLES["loop"], "an ExecuTorch program under another name"),
        ("model.pte", SAMPLES["loop"].replace(b"ET12", b"ET13"), "another than ET12"),
        ("model.pte", b"\x20\0\0\0TFL3" + bytes(64), "not an ExecuTorch program"),
        ("model.pte", program(), "no method"),
    ],
    ids=["renamed", "newer", "tflite", "empty"],
)
def test_other_files_are_named(write, name, content, words):
    with pytest.raises(tp.InputError, match=words):
        tp.load(write(content, name))
