"""Operators that do more than compute their outputs from their inputs."""

from tensorplan.graph import Operator, Role, Subgraph

_DRAWING = ("RANDOM_", "MULTINOMIAL", "Random", "Multinomial", "Bernoulli", "Dropout")


def is_random(operator: Operator) -> bool:
    return operator.kind.startswith(_DRAWING)


def has_side_effects(subgraph: Subgraph, operator: Operator) -> bool:
    """Say whether an operator must stay, and stay in its order."""
    operands = [subgraph.tensors[index] for index in operator.reads + operator.writes]
    has_state = any(each.role is Role.VARIABLE or each.dtype in ("resource", "variant") for each in operands)
    is_opaque = operator.is_custom or bool(operator.calls) or not operator.writes
    return has_state or is_opaque or is_random(operator)
