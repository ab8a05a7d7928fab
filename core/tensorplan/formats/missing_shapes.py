"""Ask for a model's open dimensions, with an example at which the model is valid."""

import shlex
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import islice
from pathlib import Path

from tensorplan.graph.inputs import (
    ANY_RANK,
    MissingShapeError,
    ModelInput,
    as_options,
    described,
    size_of,
    terms,
    typical_size,
)

_MOST_TRIALS = 24
_SECONDS_FOR_TRIALS = 5.0
_FEW_INPUTS = 2  # so few are shown whole, even where their dimensions have names
_MOST_LISTED = 8

_Open = str | tuple[str, int]  # a named dimension, or the input and the axis of an unnamed one
_Values = Mapping[_Open, int]


def missing_shape_error(
    path: Path,
    inputs: Sequence[ModelInput],
    known: Mapping[str, int],
    is_valid: Callable[[Sequence[ModelInput]], bool],
) -> MissingShapeError:
    """`known` has the named dimensions that were given. `is_valid` tries the model at some input shapes."""
    guesses = _guesses(inputs, known)
    names = [name for name in guesses if isinstance(name, str)]
    deadline = time.monotonic() + _SECONDS_FOR_TRIALS
    trials = (
        variation for variation in islice(_variations(guesses, known), _MOST_TRIALS) if time.monotonic() < deadline
    )
    values = next((trial for trial in trials if is_valid(_at(inputs, trial, known))), None)
    if values is not None:
        pairs = zip(inputs, _at(inputs, values, known), strict=True)
        inputs = [replace(each, suggestion=example.shape) for each, example in pairs]
    missing = [model_input for model_input in inputs if model_input.shape is None]
    if len(missing) <= _FEW_INPUTS:
        names = []
    whole = [
        model_input for model_input in missing if not names or any(_is_unnamed(size) for size in model_input.dimensions)
    ]
    listed = ", ".join(filter(None, (*names[:_MOST_LISTED], described(whole))))
    if values is None:
        advice = "Give each input's shape (--input NAME=SHAPE) or each named dimension (--dim NAME=VALUE)."
    else:
        flags = [f"--dim {shlex.quote(f'{name}={values[name]}')}" for name in names]
        advice = f"Give them, for example {' '.join(filter(None, (*flags, as_options(whole))))}"
    return MissingShapeError(
        f"{path}: the memory depends on dimensions that the model leaves open: {listed}. {advice}", inputs
    )


def _is_unnamed(size: int | str) -> bool:
    return isinstance(size, str) and not terms(size)


def _guesses(inputs: Sequence[ModelInput], known: Mapping[str, int]) -> dict[_Open, int]:
    guesses: dict[_Open, int] = {}
    for open_input in (model_input for model_input in inputs if model_input.shape is None):
        for axis, size in enumerate(open_input.dimensions):
            if isinstance(size, str):
                opened: Sequence[_Open] = terms(size) or [(open_input.name, axis)]
                for name in (name for name in opened if name not in known):
                    guesses.setdefault(name, typical_size(size, axis, len(open_input.dimensions)))
    return guesses


def _variations(guesses: _Values, known: Mapping[str, int]) -> Iterator[_Values]:
    """Yield the guesses, then each of them changed to 1 in turn, and then common sizes for all."""
    yield _with_lengths_related(guesses, known)
    large = [name for name, size in guesses.items() if size > 3]
    for name in large[: _MOST_TRIALS // 2]:
        yield _with_lengths_related({**guesses, name: 1}, known)
    for size in (1, 224, 512, 128, 64, 32):
        yield _with_lengths_related({**guesses, **dict.fromkeys(large, size)}, known)


def _with_lengths_related(values: _Values, known: Mapping[str, int]) -> _Values:
    """Suggest one step of decoding for a language model. Its total length must be the past one plus the new one."""
    sizes = {name: size for name, size in values.items() if isinstance(name, str)} | dict(known)
    past = next((name for name in sizes if "past" in name.lower()), None)
    total = next((name for name in sizes if "total" in name.lower()), None)
    new = next((name for name in sizes if "seq" in name.lower() and name not in (past, total)), None)
    if past is None:
        return values
    step = known.get(new or "", 1)
    before = sizes[past] if past in known or total not in known else max(known[total or ""] - step, 0)
    related = {past: before, new: step, total: before + step}
    return {name: related.get(name, size) if isinstance(name, str) else size for name, size in values.items()}


def _at(inputs: Sequence[ModelInput], values: _Values, known: Mapping[str, int]) -> list[ModelInput]:
    named = {name: size for name, size in values.items() if isinstance(name, str)} | dict(known)

    def shape(each: ModelInput) -> tuple[int, ...]:
        if each.shape is not None or each.dimensions == ANY_RANK:
            return each.example
        return tuple(
            size if isinstance(size, int) else values.get((each.name, axis), size_of(size, named) or 0)
            for axis, size in enumerate(each.dimensions)
        )

    return [replace(model_input, shape=shape(model_input)) for model_input in inputs]
