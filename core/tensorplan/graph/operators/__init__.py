"""What operators mean. Rewrites, targets and views ask here, and do not test an operator's name.

meaning                 the terms
tflite, onnx,
executorch              a table for each format
axis_rules, onnx_rules  what a part of an output needs
windows                 the arithmetic of windows
interface               the conversions around a quantised model
"""

from collections.abc import Sequence

from tensorplan.graph import Operator, Role, Subgraph, Tensor
from tensorplan.graph.operators import executorch, onnx, tflite
from tensorplan.graph.operators.meaning import AxisRule, Meaning

_MEANINGS = tflite.MEANINGS | onnx.MEANINGS | executorch.MEANINGS  # the formats spell their names in different ways
_UNKNOWN = Meaning()


def meaning_of(operator: Operator) -> Meaning:
    return _UNKNOWN if operator.is_custom else _MEANINGS.get(operator.kind, _UNKNOWN)


def axis_rule(operator: Operator, tensors: Sequence[Tensor], axis: int) -> AxisRule | None:
    """Return what a range along this axis of the operator's one output needs, or None if it cannot be split there."""
    rules = meaning_of(operator).axis_rules
    if rules is None or len(operator.writes) != 1 or not operator.reads:
        return None
    try:
        return rules(operator, tensors, axis)
    except (IndexError, ValueError, ZeroDivisionError):  # no runtime takes such operands
        return None


def hidden_bytes(operator: Operator, tensors: Sequence[Tensor]) -> int:
    """Return the bytes of large results that an operator computes, and that the graph does not show."""
    rule = meaning_of(operator).hidden_bytes
    try:
        return rule(operator, tensors) if rule else 0
    except IndexError:  # its shapes are unknown
        return 0


def is_hybrid(operator: Operator, tensors: Sequence[Tensor]) -> bool:
    """With floats and quantised weights, a kernel quantises its input by its range."""
    slot = meaning_of(operator).weights_slot
    if slot is None or slot >= len(operator.reads) or not operator.writes:
        return False
    weights, output = tensors[operator.reads[slot]], tensors[operator.writes[0]]
    return output.dtype.startswith("float") and not weights.dtype.startswith("float")


def mixes_its_input(operator: Operator, tensors: Sequence[Tensor]) -> bool:
    """Say whether a part of the input would be rounded in another way. A dense layer quantises each row by itself."""
    return is_hybrid(operator, tensors) and operator.kind != "FULLY_CONNECTED"


def is_never_negative(subgraph: Subgraph, index: int) -> bool:
    if (place := subgraph.writers.get(index)) is None:
        return False
    writer = subgraph.operators[place]
    activation = _MEANINGS.get(writer.options.get("fused_activation_function", ""), _UNKNOWN)
    return meaning_of(writer).is_rectifier or activation.is_rectifier


def has_side_effects(subgraph: Subgraph, operator: Operator) -> bool:
    """Say whether an operator may do more than compute its outputs, so that it must stay, and stay in its order."""
    operands = [subgraph.tensors[index] for index in operator.reads + operator.writes]
    has_state = any(tensor.role is Role.VARIABLE or tensor.dtype in ("resource", "variant") for tensor in operands)
    is_opaque = operator.is_custom or bool(operator.calls) or not operator.writes
    return has_state or is_opaque or meaning_of(operator).is_random


def weight_expanders(subgraph: Subgraph) -> dict[int, int]:
    """Return by its place each operator that only expands weights, such as fp16 ones, with its output."""
    expanders, expanded = {}, set[int]()
    for place, operator in enumerate(subgraph.operators):
        if meaning_of(operator).expands_weights and operator.writes:
            sources = (index for index in operator.reads if index not in expanded)
            if all(subgraph.tensors[index].role is Role.CONSTANT for index in sources):
                expanders[place] = operator.writes[0]
                expanded.add(operator.writes[0])
    return expanders
