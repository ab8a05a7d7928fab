"""The graph that a session runs. Its optimiser fuses nodes, adds some, and renames what it touches."""

import re
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from tensorplan.graph import Graph, Operator, Role, Subgraph, Tensor
from tensorplan.graph.ids import OperatorId, TensorId
from tensorplan.graph.limits import dense_bytes
from tensorplan.graph.operators import hidden_bytes
from tensorplan.runtimes.protocol import Profile, ProfiledNode

_SUFFIXES = re.compile(r"(_token_\d+|_nchwc|_bn_nchwc|_quant|/[A-Za-z]*(Fusion|Transformer)\w*/?)+$")


class Running(NamedTuple):
    """Its tensors have the file's as their origins, where they stand for one."""

    subgraph: Subgraph
    covered: Sequence[tuple[OperatorId, ...]]  # for each operator, those of the file whose work it does
    temporaries: Sequence[int]  # for each operator
    known_shapes: Mapping[int, Hashable]  # by tensor, what the planner takes its shape to be, if it knows


def as_in_the_file(graph: Graph) -> Running:
    """Stand in for the optimised graph. The default order is a walk back from the last nodes, highest index first."""
    main = graph.with_origins().main
    order = _depth_first(main)
    running = replace(main, operators=tuple(main.operators[place] for place in order))
    return Running(
        running,
        [(OperatorId(graph.entry, place),) for place in order],
        [hidden_bytes(operator, main.tensors) for operator in running.operators],
        {index: tensor.shape for index, tensor in enumerate(main.tensors) if not tensor.is_sampled},
    )


def _depth_first(subgraph: Subgraph) -> list[int]:
    """Upstream: Graph::ReverseDFSFrom."""
    operators, order, seen = subgraph.operators, list[int](), set[int]()
    is_last = (not any(subgraph.readers[index] for index in operator.writes) for operator in operators)
    stack = [(place, False) for place, is_leaf in enumerate(is_last) if is_leaf]
    while stack:
        place, is_ready = stack.pop()
        if is_ready:
            order.append(place)
        elif place not in seen:
            seen.add(place)
            writers = {subgraph.writers[index] for index in operators[place].reads if index in subgraph.writers}
            stack += [(place, True), *((writer, False) for writer in sorted(writers - seen))]
    return order


def as_profiled(graph: Graph, profile: Profile) -> Running:
    main, ties = graph.main, _Ties(graph)
    tensors = [replace(main.tensors[index], origin=TensorId(graph.entry, index)) for index in main.inputs]
    indices, operators, covered = {tensor.name: index for index, tensor in enumerate(tensors)}, [], []
    for node in profile.nodes:
        covered.append(ties.claim(node))
        for name in (name for name in node.outputs if name in profile.tensors):
            shape, dtype = profile.tensors[name]
            indices[name], origin = len(tensors), ties.origin(node, name)
            is_free = origin is not None and main.tensors[origin.place].name not in profile.tensors
            shown = main.tensors[origin.place].name if origin and is_free else name
            tensors.append(Tensor(shown, shape, dtype, dense_bytes(shape, dtype), Role.RUNTIME, origin=origin))
        for name in (name for name in node.inputs if name and name not in indices):
            sizes = tuple(size for size in profile.inferred.get(name) or () if isinstance(size, int))
            indices[name] = len(tensors)
            tensors.append(Tensor(name, sizes, "float32", None, Role.CONSTANT))
        operands = (tuple(map(indices.get, names)) for names in (node.inputs, node.outputs))
        operators.append(Operator(node.kind, next(operands), next(operands), node.options))
    outputs = tuple(indices[name] for index in main.outputs if (name := main.tensors[index].name) in indices)
    subgraph = Subgraph(main.name, tuple(tensors), tuple(operators), tuple(range(len(main.inputs))), outputs)
    temporaries = [
        hidden_bytes(operator, tensors) or node.temporaries
        for operator, node in zip(operators, profile.nodes, strict=True)
    ]
    # The saved graph lacks the shapes of tensors with padded channels, which are known if the inputs' are.
    is_fixed = all(isinstance(size, int) for port in graph.inputs for size in port.dimensions)
    known = {
        index: profile.inferred.get(name, tensors[index].shape if is_fixed else None) for name, index in indices.items()
    }
    return Running(
        subgraph, covered, temporaries, {index: shape for index, shape in known.items() if shape is not None}
    )


class _Ties:
    """A new node keeps its results' names, or is named after one of the nodes or tensors that it replaces."""

    def __init__(self, graph: Graph) -> None:
        self._entry, self._main = graph.entry, graph.main
        self._tensors = {self._main.tensors[index].name: index for index in self._main.writers}
        self._named = {own.name: own.writes[0] for own in self._main.operators if own.name and own.writes}
        self._claimed: set[int] = set()

    def origin(self, node: ProfiledNode, output: str) -> TensorId | None:
        stem = _SUFFIXES.sub("", node.name)
        candidates = [self._tensors.get(output)]
        if output == node.outputs[0]:
            candidates += (self._named.get(node.name), self._named.get(stem), self._tensors.get(stem))
        return next((TensorId(self._entry, index) for index in candidates if index is not None), None)

    def claim(self, node: ProfiledNode) -> tuple[OperatorId, ...]:
        """Return the operators that lead to its results, and that no earlier node has done."""
        waiting = [origin.place for name in node.outputs if (origin := self.origin(node, name))]
        places = []
        while waiting:
            if (place := self._main.writers.get(waiting.pop())) is not None and place not in self._claimed:
                self._claimed.add(place)
                places.append(place)
                waiting += self._main.operators[place].reads
        return tuple(
            OperatorId(self._entry, place) for place in sorted(places, key=lambda place: self._rank(node, place))
        )

    def _rank(self, node: ProfiledNode, place: int) -> tuple[bool, int]:
        """The first one lends the task its number, so that is one of the node's own kind."""
        return self._main.operators[place].kind not in node.kind, place
