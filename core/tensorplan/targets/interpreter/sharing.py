"""LiteRT's in-place sharing: which outputs take over an input's memory, and which of those should not."""

from collections import Counter
from collections.abc import Mapping

from tensorplan.graph import Operator, Subgraph

_VIEWS = ("RESHAPE", "SQUEEZE", "EXPAND_DIMS", "BITCAST")
# How many of its inputs an operator tries to write over.
_OVERWRITERS = {"ADD": 2, "SUB": 2, "MUL": 2, "DIV": 2, "SOFTMAX": 1, "DYNAMIC_UPDATE_SLICE": 1}
_SCALAR_BYTES = 4


def shared_inputs(subgraph: Subgraph, sizes: Mapping[int, int]) -> dict[int, int]:
    """Return for each output that shares memory the input that it takes over. `sizes` has the tensors of the arena."""
    uses = Counter([*(index for operator in subgraph.operators for index in operator.reads), *subgraph.outputs])
    inputs = set(subgraph.inputs)
    taken: dict[int, int] = {}
    root: dict[int, int] = {}
    for operator in subgraph.operators:
        output = operator.outputs[0] if operator.outputs else None
        if output is None or output not in sizes or output in subgraph.output_set or output in root:
            continue
        tried = [index for index in _tried(operator) if index in sizes and index not in inputs]
        overwrites = operator.kind in _OVERWRITERS
        if overwrites:
            tried = [index for index in tried if sizes[index] == sizes[output] > _SCALAR_BYTES and uses[index] == 1]
        if tried:
            source = tried[0]
            owner = root.get(source, source)
            if owner != output and not (overwrites and uses[owner] > 1):
                root.setdefault(owner, owner)
                taken[output], root[output] = source, owner
    return taken


def _tried(operator: Operator) -> list[int]:
    slots = 1 if operator.kind in _VIEWS else _OVERWRITERS.get(operator.kind, 0)
    return [index for index in operator.inputs[:slots] if index is not None]


def overwritten(subgraph: Subgraph, taken: Mapping[int, int]) -> dict[int, int]:
    """Return the outputs that are written over data still in use, each with a tensor that it destroys.

    LiteRT counts the uses of an input and of its root, and misses those of the views between them.
    """
    victims: dict[int, int] = {}
    views: dict[int, list[int]] = {}  # for each tensor, all that show the same data
    for task, operator in enumerate(subgraph.operators):
        if not operator.writes or (output := operator.writes[0]) not in taken:
            continue
        same_data = views.setdefault(taken[output], [taken[output]])
        if operator.kind in _VIEWS:
            same_data.append(output)
            views[output] = same_data
            continue
        for view in same_data:
            if view in subgraph.output_set or max(subgraph.readers[view], default=task) > task:
                victims.setdefault(output, view)
    return victims
