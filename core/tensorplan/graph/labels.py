"""Each operator's module, and a short label for each tensor, such as "layer 2 / self_attn / softmax".

A rewritten model has these labels as the names of its tensors, so that they read the same before and after.
"""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import takewhile

import numpy as np

from tensorplan.graph import Graph, Operator, Role, Subgraph
from tensorplan.graph.ids import OperatorId, TensorId
from tensorplan.graph.operators import weight_expanders
from tensorplan.graph.repeats import blocks_of
from tensorplan.graph.scopes import Scope, is_generated, scope_in_name, scope_of_weights, tidied

JOINT = " / "

_PART = re.compile(r" \[[\w: ]+\](_\d+)?$")
_STRIPE = re.compile(r" \[\d+:\d+")
_LONGEST_NAME = 40


def part_name(whole: str, part: str) -> str:
    """Name a tensor that a rewrite makes from another."""
    return f"{whole if JOINT in whole else _own_name(whole)} [{part}]"


def is_stripe(name: str) -> bool:
    return bool(_STRIPE.search(name))


def with_labels_as_names(graph: Graph) -> Graph:
    """Rename the tensors that operators compute. Inputs and outputs keep their names, since applications use those."""
    labels, subgraphs = Labels(graph), []
    for number, subgraph in enumerate(graph.subgraphs):
        ends = {*subgraph.inputs, *subgraph.outputs}
        tensors = (
            replace(tensor, name=labels.tensors[TensorId(number, index)])
            if index in subgraph.writers and index not in ends
            else tensor
            for index, tensor in enumerate(subgraph.tensors)
        )
        subgraphs.append(replace(subgraph, tensors=tuple(tensors)))
    return replace(graph, subgraphs=tuple(subgraphs))


class Unique:
    """Hands out labels, with a number after each that was handed out before."""

    def __init__(self) -> None:
        self._counts = Counter[str]()

    def __call__(self, wanted: str) -> str:
        label = wanted
        while self._counts[label]:
            self._counts[wanted] += 1
            label = f"{wanted} #{self._counts[wanted]}"
        self._counts[label] = 1
        return label


class Labels:
    def __init__(self, graph: Graph) -> None:
        self.modules: dict[OperatorId, Scope] = {}
        self.operators: dict[OperatorId, str] = {}  # as a rule, the label of its first output
        self.tensors: dict[TensorId, str] = {}
        self._graph, self._unique = graph, Unique()
        self._expanders = [weight_expanders(subgraph) for subgraph in graph.subgraphs]
        names = (tensor.name for subgraph in graph.subgraphs for tensor in subgraph.tensors)
        is_rewritten = any(JOINT in name or _PART.search(name) for name in names)
        scopes, leaves = self._as_written() if is_rewritten else self._as_converted()
        numbers = sorted(range(len(graph.subgraphs)), key=lambda number: number != graph.entry)
        for number in numbers:
            self._label_ends(number)
            self._label_computed(number, scopes, leaves, finds_blocks=not is_rewritten)
        for number in numbers:
            self._label_the_rest(number)

    def _computing(self, number: int) -> Iterator[tuple[OperatorId, Operator]]:
        operators = enumerate(self._graph.subgraphs[number].operators)
        return ((OperatorId(number, at), operator) for at, operator in operators if at not in self._expanders[number])

    def _as_written(self) -> tuple[dict[OperatorId, Scope], dict[OperatorId, str]]:
        scopes, leaves = {}, {}
        for number, subgraph in enumerate(self._graph.subgraphs):
            for at, operator in self._computing(number):
                name = _output_name(subgraph, operator)
                if JOINT in name or (name and subgraph.output_set.isdisjoint(operator.writes)):
                    *modules, leaves[at] = name.split(JOINT)
                    scopes[at] = tuple(modules)
        return scopes, leaves

    def _as_converted(self) -> tuple[dict[OperatorId, Scope], dict[OperatorId, str]]:
        """Return the scopes and the own names of those operators that have any."""
        kinds = {operator.kind.lower() for subgraph in self._graph.subgraphs for operator in subgraph.operators}
        found, leaves, taken = dict[OperatorId, Scope](), dict[OperatorId, str](), set[Scope]()
        for number, subgraph in enumerate(self._graph.subgraphs):
            for at, operator in self._computing(number):
                name = _output_name(subgraph, operator)
                operands = (subgraph.tensors[index] for index in operator.reads)
                weights = [tensor.name for tensor in operands if tensor.role is Role.CONSTANT]
                scope = operator.scope or scope_in_name(name, kinds, taken if weights else None)
                if not scope and is_generated(name):
                    scope = next(filter(None, map(scope_of_weights, weights)), ())
                elif not scope and "/" not in name and subgraph.output_set.isdisjoint(operator.writes):
                    leaves[at] = _own_name(name)
                if scope:
                    found[at] = scope
        scopes = dict(zip(found, tidied(list(found.values())), strict=True))
        for number in range(len(self._graph.subgraphs)):
            scopes |= self._inherited(number, scopes, leaves)
        sizes = Counter(scope[:depth] for scope in scopes.values() for depth in range(1, len(scope) + 1))
        for at, scope in scopes.items():
            if sizes[scope] == 1:  # a module of one operator is that operator
                kind = _word(self._graph.subgraphs[at.subgraph].operators[at.place].kind)
                scopes[at], leaves[at] = scope[:-1], f"{kind} {scope[-1]}" if scope[-1].isdigit() else scope[-1]
        return scopes, leaves

    def _inherited(
        self, number: int, scopes: dict[OperatorId, Scope], leaves: dict[OperatorId, str]
    ) -> dict[OperatorId, Scope]:
        """Place each operator without a scope in the module that has both its neighbours.

        Between two modules, one without a name ends the first, as the sum of a residual block does.
        """
        found, waiting, before = dict[OperatorId, Scope](), list[OperatorId](), Scope()
        for at, _ in self._computing(number):
            if at not in scopes:
                waiting.append(at)
                continue
            shared = common_start((before, scopes[at]))
            found |= {other: shared or (() if other in leaves else before[:-1][:1]) for other in waiting}
            waiting, before = [], scopes[at]
        return found

    def _label_ends(self, number: int) -> None:
        subgraph = self._graph.subgraphs[number]
        for noun, ends in (("input", subgraph.inputs), ("output", subgraph.outputs)):
            for index in ends:
                name = subgraph.tensors[index].name
                if number == self._graph.entry or JOINT in name:
                    self._label(number, index, name if JOINT in name else _own_name(name) or noun)

    def _label_computed(
        self, number: int, scopes: dict[OperatorId, Scope], leaves: dict[OperatorId, str], *, finds_blocks: bool
    ) -> None:
        operators = dict(self._computing(number))
        modules = {at: scopes.get(at, ()) for at in operators}
        if finds_blocks and 2 * sum(map(bool, modules.values())) < len(modules):
            modules = self._in_blocks(number, operators, modules)
        subgraph = self._graph.subgraphs[number]
        if any(operator.scope for operator in operators.values()):  # these may be reordered, and keep their names
            names = {at: _output_name(subgraph, operator) for at, operator in operators.items()}
            operators = {at: operators[at] for at in sorted(names, key=lambda at: (len(names[at]), names[at]))}
        for at, operator in operators.items():
            self.modules[at], label = modules[at], JOINT.join((*modules[at], leaves.get(at) or _word(operator.kind)))
            outputs = [
                self._label(number, index, name if JOINT in (name := subgraph.tensors[index].name) else label)
                for index in operator.writes
            ]
            self.operators[at] = next(iter(outputs), label)

    def _in_blocks(
        self, number: int, operators: dict[OperatorId, Operator], modules: dict[OperatorId, Scope]
    ) -> dict[OperatorId, Scope]:
        written, read = dict[int, int](), dict[int, int]()
        for place, operator in enumerate(operators.values()):
            read |= dict.fromkeys(operator.reads, place)
            written |= dict.fromkeys(operator.writes, place)
        changes = np.zeros(len(operators) + 1, np.int64)
        for index in written.keys() & read.keys():
            changes[written[index] + 1] += 1
            changes[read[index] + 1] -= 1
        places, outer = list(operators), () if number == self._graph.entry else (self._graph.subgraph_names[number],)
        blocks = blocks_of([operator.kind for operator in operators.values()], changes.cumsum())
        inner = {places[place]: (f"block {count}",) for count, block in enumerate(blocks) for place in block}
        return {at: (*outer, *inner.get(at, ()), *scope) for at, scope in modules.items()}

    def _label_the_rest(self, number: int) -> None:
        """Call a constant after the first operator that reads it. One that expands weights joins their reader."""
        subgraph = self._graph.subgraphs[number]
        for at, operator in self._computing(number):
            for slot, index in enumerate(operator.reads):
                tensor = subgraph.tensors[index]
                if tensor.role is Role.CONSTANT or subgraph.writers.get(index) in self._expanders[number]:
                    noun = "weights" if tensor.shape[1:] else "bias" if slot == 2 else "constant"
                    self._label(number, index, f"{self.operators[at]} {noun}")
        for place, output in reversed(self._expanders[number].items()):
            reader = OperatorId(number, next(iter(subgraph.readers[output]), -1))
            self.modules[OperatorId(number, place)] = self.modules.get(reader, ())
            self.operators[OperatorId(number, place)] = label = self._label(number, output, "weights")
            for index in subgraph.operators[place].reads:
                self._label(number, index, f"{label}, as stored")
        prefix = "" if number == self._graph.entry else self._graph.subgraph_names[number] + JOINT
        for index, tensor in enumerate(subgraph.tensors):
            if (number, index) not in self.tensors:
                self._label(number, index, prefix + (_own_name(tensor.name) or "tensor"))

    def _label(self, number: int, index: int, wanted: str) -> str:
        if (tensor := TensorId(number, index)) not in self.tensors:
            self.tensors[tensor] = self._unique(wanted)
        return self.tensors[tensor]


def common_start(scopes: Iterable[Sequence[str]]) -> Scope:
    return tuple(names[0] for names in takewhile(lambda names: len(set(names)) == 1, zip(*scopes, strict=False)))


def _output_name(subgraph: Subgraph, operator: Operator) -> str:
    return next((subgraph.tensors[index].name for index in operator.writes), "")


def _own_name(name: str) -> str:
    """Return a name that has no module path, or the end of one that has."""
    own = name.partition(";")[0].removeprefix("serving_default_")
    if len(own) > _LONGEST_NAME and not _PART.search(own):
        own = own.rpartition("/")[2][-_LONGEST_NAME:]
    return own


def _word(kind: str) -> str:
    """Return an operator's kind without its domain and its overload: "aten::_softmax.out" is "softmax"."""
    name = kind.rpartition("::")[2].partition(".")[0] if "::" in kind else kind.rpartition(".")[2]
    return name.strip("_").lower() or "operator"
