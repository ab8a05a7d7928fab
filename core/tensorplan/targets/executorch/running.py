"""A program in the real runtime: all its methods, called in turn."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from tensorplan._support.errors import InvalidPlanError
from tensorplan._support.host import free_bytes
from tensorplan._support.progress import Monitor, Progress
from tensorplan.formats.pte.graph import TracedMethod
from tensorplan.graph.model import Content
from tensorplan.graph.operators.executorch import MEANINGS
from tensorplan.problem.problem import Problem
from tensorplan.runtimes.executorch import Call, Executorch, TensorArgument
from tensorplan.runtimes.feeds import Feed, Port
from tensorplan.runtimes.protocol import NO_MEMORY, Checked, Run
from tensorplan.runtimes.runtime import KernelSet
from tensorplan.runtimes.values import DisagreementError, Pair, ValueCheck
from tensorplan.targets.executorch.export import as_stored, without_sharing
from tensorplan.targets.executorch.lowering import lowering_of

_USUAL_DATA = "_default_external_constant.ptd"
# Inputs of both signs take a cond's branches by chance. These take them where it asks for a sum or a maximum.
_FOR_BRANCHES = Feed(0.05, 1), Feed(-1, -0.05), Feed(-4, 4)
_COPIES = 4  # of the file: on its way to the child, there, and as packed weights
_CALLS, _CALLS_WITH_STATE, _CALLS_WITH_JUMPS = 2, 3, 6


def groups_of(problem: Problem) -> list[list[TracedMethod]]:
    """Return the planned methods, with those together that share their arenas."""
    lowering = lowering_of(problem)
    methods = [lowering.program.methods[number] for number in lowering.program.planned]
    sharers = [traced for traced in methods if traced.number in lowering.shared.sharers]
    return [*([sharers] if sharers else []), *([traced] for traced in methods if traced not in sharers)]


def run_of(problem: Problem, content: Content, *, with_outputs: bool = False) -> Run:
    groups = groups_of(problem)
    methods = [traced.method for group in groups for traced in group]
    inputs = (
        Port(value, f"value {value}", tensor.shape, tensor.dtype)
        for method in methods
        for value in method.inputs
        if (tensor := method.tensors.get(value))
    )
    outputs = (
        Port(value, f"output {place} of {method.name}", (), "")
        for method in methods
        for place, value in enumerate(method.outputs)
    )
    libraries = {instruction.name.partition("::")[0] for method in methods for instruction in method.instructions}
    options = {
        "calls": [list(map(_call, group)) for group in groups],
        "data": _data_file(problem),
        "libraries": libraries,
    }
    return Run(content, 0, tuple(inputs), tuple(outputs) if with_outputs else (), options=options)


def _call(traced: TracedMethod) -> Call:
    """An input that is no tensor must have the value that it was exported with."""
    method = traced.method
    arguments = (
        TensorArgument(method.tensors[value].dim_order) if value in method.tensors else method.scalars.get(value)
        for value in method.inputs
    )
    return Call(method.name, tuple(arguments))


def _data_file(problem: Problem) -> str | None:
    assert problem._model is not None
    path, is_needed = problem._model.path, lowering_of(problem).program.program.has_external_data
    found = (data for data in (path.with_suffix(".ptd"), path.with_name(_USUAL_DATA)) if is_needed and data.is_file())
    return next(map(str, found), None)


def why_not_runnable(problem: Problem) -> str | None:
    """Return a clause, if that is known without trying."""
    if not Executorch.is_installed():
        return f"ExecuTorch is not installed. {Executorch.INSTALL_ADVICE}"
    if lowering_of(problem).program.program.has_external_data and _data_file(problem) is None:
        return "the weights are in a .ptd file. Put it beside the program, under the same name"
    odd = (port.dtype for port in run_of(problem, b"").inputs if port.dtype not in np.sctypeDict)
    return next((f"an input of type {dtype} cannot be made up" for dtype in odd), None)


def compare_values(problem: Problem, written: bytes, monitor: Monitor) -> Checked:
    """Raise InvalidPlanError unless every output of the written program has the original's very bytes."""
    assert problem._model is not None
    methods = [traced for group in groups_of(problem) for traced in group]
    if cause := why_not_runnable(problem) or _why_not_comparable(methods):
        return _unchecked(cause)
    if _COPIES * len(written) > free_bytes():
        return _unchecked(NO_MEMORY.message)
    monitor.report(Progress("Comparing the values in ExecuTorch"))
    has_jumps, has_state = (any(getattr(traced.flow, name) for traced in methods) for name in ("has_jumps", "state"))
    is_faulty = bool(as_stored(problem, lowering_of(problem).program.program).faults)
    original = run_of(problem, without_sharing(problem) if is_faulty else problem._model.content, with_outputs=True)
    calls = _CALLS_WITH_JUMPS if has_jumps else _CALLS_WITH_STATE if has_state else _CALLS
    pair = Pair(original, replace(original, model=written), calls)
    try:
        with Executorch() as runtime:
            kernels = KernelSet(runtime.name, runtime, {}, is_exact=True)
            agreement = ValueCheck([pair], frozenset(), monitor, _FOR_BRANCHES if has_jumps else ()).run([kernels])
    except DisagreementError as error:
        raise InvalidPlanError(
            f"the new plan failed in {error}, and was not written. Please report this as a bug."
        ) from None
    if not agreement.inferences:
        return _unchecked(f"ExecuTorch could not run the original ({agreement.obstacles[0]})")
    if not agreement.varying:
        return _unchecked("no output changes with the made-up inputs")
    remark = "The original computes wrong values, so the comparison was with a copy in which no tensors share bytes."
    return Checked(runtime.name, (remark,) if is_faulty else ())


def _why_not_comparable(methods: Sequence[TracedMethod]) -> str | None:
    names = (instruction.name for traced in methods for instruction in traced.method.instructions)
    return next((f"{name} is random" for name in names if name in MEANINGS and MEANINGS[name].is_random), None)


def _unchecked(cause: str) -> Checked:
    return Checked(None, (f"The plan passed the checker, but the values could not be compared, since {cause}.",))
