"""How many instructions a kernel takes: a sum over a few counts of its operands, with weights from a table."""

import math
import tomllib
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import cache

from tensorplan._support.integers import round_up
from tensorplan.graph.operators import meaning_of
from tensorplan.graph.operators.meaning import Family
from tensorplan.graph.operators.windows import WindowAxis
from tensorplan.targets.micro.kernels.call import MALFORMED, Call
from tensorplan.targets.micro.kernels.library import KernelLibrary
from tensorplan.targets.micro.kernels.window import Geometry
from tensorplan_resources import MICRO_TABLES

_REFERENCE, _ANY, _CALL = "reference", "other", "call"


def instructions(call: Call, library: KernelLibrary) -> float:
    """An operator that the tables lack counts as a typical elementwise one."""
    with suppress(*MALFORMED):
        for section, name in rows_for(call, library):
            if weights := _table().get(section, {}).get(name):
                return sum(weight * count for weight, count in zip(weights, counts(call), strict=False))
    fixed, _, for_each = _table()[_REFERENCE][_ANY]
    return fixed + for_each * sum(tensor.elements for tensor in call.operands("o*"))


def rows_for(call: Call, library: KernelLibrary) -> Sequence[tuple[str, str]]:
    """Return the rows that could describe the operator, the best first."""
    if call.operator.calls:
        return [(_REFERENCE, _CALL)]
    name = f"{call.operator.kind} {call.output.dtype}"
    if (
        meaning_of(call.operator).family is Family.ELEMENTWISE
        and len({tensor.shape for tensor in call.operands("i*")}) > 1
    ):
        name += " broadcast"
    own = f"{name} {library.variant(call)}".strip() if library.replaces(call.operator) else name
    return [(library.timing, own), (_REFERENCE, name), (_REFERENCE, name.replace(call.output.dtype, "int8"))]


def counts(call: Call) -> Sequence[float]:
    """instructions.toml says what each stands for."""
    output, kind = call.output, call.operator.kind
    if kind == "TRANSPOSE_CONV":
        depth, height, width, channels = call.input(1).shape
        spread = call.input(2).elements // channels * height * width * depth
        gathered = output.elements // depth * height * width
        return 1, output.elements, spread, spread * channels, gathered * channels, gathered * channels * depth
    if meaning_of(call.operator).family is Family.WINDOW:
        window = Geometry.of(call)
        fan_in = call.input(1).shape[3] if kind == "CONV_2D" else 1
        inside = _share_inside(window.rows) * _share_inside(window.columns)
        return _sums(window.batch * window.pixels, window.depth, window.taps, window.channels, fan_in, inside)
    if meaning_of(call.operator).family is Family.CONTRACTION:
        fan_in = call.input(0).shape[-1] if kind == "BATCH_MATMUL" else call.input(1).shape[-1]
        return _sums(output.elements // output.shape[-1], output.shape[-1], 1, fan_in, fan_in, 1)
    if kind == "CONCATENATION":
        runs = math.prod(output.shape[: call.operator.options.get("axis", 0)]) * len(call.operator.inputs)
    else:
        runs = len(call.operator.inputs) if call.operator.calls else math.prod(output.shape[:-1])
    reads = call.input(0).elements if meaning_of(call.operator).family is Family.REDUCTION else 0
    return 1, runs, sum(tensor.elements for tensor in call.operands("o*")), reads


def _sums(pixels: int, depth: int, taps: int, channels: int, fan_in: int, inside: float) -> Sequence[float]:
    """Each output sums `taps` times `fan_in` products. Vector kernels work on blocks of pixels and of channels."""
    outputs, weights = pixels * depth, depth * taps * fan_in
    in_lanes = outputs * round_up(taps * fan_in, 16) if fan_in > 1 else pixels * round_up(depth, 4) * taps
    gathering = pixels * taps, pixels * taps * channels
    products = outputs * taps, pixels * weights, pixels * weights * inside, in_lanes
    left_over = pixels % 2 * weights, pixels % 4 * weights, pixels * (depth % 4) * taps * fan_in
    return 1, pixels, outputs, depth, weights, *gathering, *products, *left_over


def _share_inside(axis: WindowAxis) -> float:
    """Return about what share of the taps lie in the image, and not in its padding."""
    outside = sum(side * (side + axis.stride) / 2 / axis.stride for side in (axis.padding, axis.padding_after))
    return max(1 - outside / (axis.output * axis.reach), 0)


@cache
def _table() -> Mapping[str, Mapping[str, Sequence[float]]]:
    return tomllib.loads((MICRO_TABLES / "instructions.toml").read_text("utf-8"))
