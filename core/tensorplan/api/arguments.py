"""Check the arguments of the public functions, so that a slip gets a message and not an error from deep inside."""

import inspect
import os
from collections.abc import Callable, Collection, Iterable, Mapping
from difflib import get_close_matches
from functools import wraps
from numbers import Integral, Real
from typing import Any, NamedTuple, ParamSpec, TypeVar

from tensorplan._support.errors import InputError
from tensorplan.planning.comparison import Comparison
from tensorplan.problem.device import Device
from tensorplan.problem.plans import ObjectPlan, OffsetPlan
from tensorplan.problem.problem import Problem
from tensorplan.problem.records import Records
from tensorplan.targets import TARGETS

_Parameters = ParamSpec("_Parameters")
_Result = TypeVar("_Result")
_Function = Callable[_Parameters, _Result]


class ArgumentError(InputError, TypeError):
    """It is a TypeError too, as Python's own for a wrong call is."""


class _Kind(NamedTuple):
    words: str
    suits: Callable[[Any], bool]


def _of(words: str, *types: type) -> _Kind:
    return _Kind(words, lambda value: isinstance(value, types))


def _is_list(value: object, of: type) -> bool:
    return isinstance(value, Collection) and not isinstance(value, str) and all(isinstance(item, of) for item in value)


def _is_source(value: object) -> bool:
    is_onnx = type(value).__name__ == "ModelProto"
    return is_onnx or isinstance(value, str | os.PathLike | bytes | bytearray | memoryview)


PATH = _of("a path", str, os.PathLike)
PROBLEM = _of("a Problem, as `load` returns it, Records or a Comparison", Problem, Records, Comparison)
COMPARISON = _of("a Comparison, as `compare` returns it", Comparison)
_SIZE = _of('a number of bytes, or text such as "4MiB"', Real, str)
_SOURCE = "a path, a model's bytes or an onnx.ModelProto"
_BY_NAMES = {
    "budget max_growth overhead tail_budget flash": _SIZE,
    "path": _Kind(_SOURCE, _is_source),
    "old new": _Kind(f"{_SOURCE}, or a Comparison", lambda value: _is_source(value) or isinstance(value, Comparison)),
    "output sample": PATH,
    "records": _of("Records", Records),
    "problem": _of("a Problem, as `load` returns it", Problem),
    "plans": _of("a plan, plans by their pools, or a Comparison", OffsetPlan, ObjectPlan, Mapping, Comparison),
    "target precision storage mcu kernels board member strategy": _of("a name", str),
    "device run_on": _of("a name or a Device", str, Device),
    "subgraph": _of("a name or an index", str, Integral),
    "time_limit timeout max_extra_work": _of("a number", Real),
    "seed threads samples alignment": _of("a whole number", Integral),
    "strategies": _Kind("a list of names", lambda value: _is_list(value, str)),
    "values": _Kind(
        "a range or a list of whole numbers", lambda value: isinstance(value, range) or _is_list(value, Integral)
    ),
    "inputs": _Kind(
        'shapes by name, such as {"image": (1, 224, 224, 3)}',
        lambda value: isinstance(value, Mapping) and all(isinstance(shape, Collection) for shape in value.values()),
    ),
    "dim runtime_options": _of("a dict", Mapping),
    "progress on_outcome on_improvement on_point on_remedy on_failure": _Kind("a function", callable),
    "cancel": _Kind("a threading.Event", lambda value: hasattr(value, "is_set")),
}
_KINDS = {name: kind for names, kind in _BY_NAMES.items() for name in names.split()}
_AS_FLAGS = {"align": "alignment", "input": "inputs", "shape": "inputs", "shapes": "inputs", "runtime": "target"}
_OF_LOAD: set[str] = set()


def declares_load_options(load: _Function[_Parameters, _Result]) -> _Function[_Parameters, _Result]:
    """Several functions hand their other arguments on to `load`, so they accept those that it names."""
    _OF_LOAD.update(_named(load))
    return load


def checked(**own_kinds: _Kind) -> Callable[[_Function[_Parameters, _Result]], _Function[_Parameters, _Result]]:
    """Most arguments go by their names, and `own_kinds` has the exceptions."""

    def decorate(function: _Function[_Parameters, _Result]) -> _Function[_Parameters, _Result]:
        parameters, kinds = inspect.signature(function).parameters, _KINDS | own_kinds
        named = _named(function)

        @wraps(function)
        def call(*values: _Parameters.args, **keywords: _Parameters.kwargs) -> _Result:
            _require_known(function.__name__, keywords, [*named, *(_of_load() if len(named) < len(parameters) else ())])
            for name, value in (*zip(named, values, strict=False), *keywords.items()):
                is_left_out = value is None and (
                    name not in parameters or parameters[name].default is not inspect.Parameter.empty
                )
                if name in kinds and not is_left_out and not kinds[name].suits(value):
                    given = (
                        f"the {type(value).__name__} {value!r}"
                        if isinstance(value, str | Real)
                        else type(value).__name__
                    )
                    raise ArgumentError(f"{function.__name__}: `{name}` takes {kinds[name].words}, not {given[:80]}.")
            return function(*values, **keywords)

        return call

    return decorate


def _named(function: Callable[..., object]) -> list[str]:
    return [name for name, own in inspect.signature(function).parameters.items() if own.kind is not own.VAR_KEYWORD]


def _of_load() -> list[str]:
    return [*_OF_LOAD, *(option.name for target in TARGETS.values() for option in target.own_options)]


def _require_known(function: str, given: Iterable[str], known: Collection[str]) -> None:
    for name in (name for name in given if name not in known):
        meant = [own for own in (_AS_FLAGS.get(name), *get_close_matches(name, known, 1, 0.75)) if own in known]
        if meant:
            advice = f"Did you mean `{meant[0]}`?"
        elif name in _of_load():
            advice = "Give it to `load`."
        else:
            advice = "Give it to `compare`." if name == "budget" else f"`help(tensorplan.{function})` lists them."
        raise ArgumentError(f"{function}: there is no argument {name!r}. {advice}")
