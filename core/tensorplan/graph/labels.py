"""Each operator's module, and a short label for each tensor, such as "layer 2 / self_attn / softmax".

A rewritten model keeps these labels, as the names of its tensors or in a note, so that they read the same as before.
"""

import json
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import takewhile

import numpy as np

from tensorplan.graph import Graph, Operator, Role, Storage, Subgraph
from tensorplan.graph.ids import OperatorId, TensorId
from tensorplan.graph.operators import weight_expanders
from tensorplan.graph.operators.executorch import short_name
from tensorplan.graph.repeats import blocks_of
from tensorplan.graph.scopes import Scope, is_generated, scope_in_name, scope_of_weights, tidied, without_number

JOINT = " / "

_PART = re.compile(r" \[[-\w: ]+\](_\d+)?$")
_STRIPE = re.compile(r" \[-?\d+:\d+")
_LONGEST_NAME, _LONGEST_SUBGRAPH = 40, 24
_NOTE, _NOTE_SCHEMA = "tensorplan-labels", 1


def part_name(whole: str, part: str) -> str:
    """Name a tensor that a rewrite makes from another."""
    return f"{whole.partition(';')[0]} [{part}]"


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


def with_labels_noted(graph: Graph) -> Graph:
    """Add the labels as metadata, for a format in which the tensors' names hold the graph together."""
    labels, noted = Labels(graph), _noted(graph)
    for number, subgraph in enumerate(graph.subgraphs):
        written = (index for index in subgraph.writers if not _PART.search(subgraph.tensors[index].name))
        noted |= {subgraph.tensors[index].name: labels.tensors[TensorId(number, index)] for index in written}
    text = json.dumps({"format": _NOTE, "schema": _NOTE_SCHEMA, "labels": noted}).encode()
    note = Storage(_NOTE, len(text), np.frombuffer(text, np.uint8), is_new=True)
    return replace(graph, metadata=(*(entry for entry in graph.metadata if entry[0] != _NOTE), (_NOTE, note)))


def _noted(graph: Graph) -> dict[str, str]:
    """Labels can be found anew, so a note that is damaged or from a later release is passed over."""
    for entry in graph.metadata_entries(_NOTE)[-1:]:
        with suppress(ValueError, TypeError, KeyError, AttributeError, RecursionError):
            if (note := json.loads(entry))["schema"] == _NOTE_SCHEMA:
                return {name: label for name, label in note["labels"].items() if isinstance(label, str)}
    return {}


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
        self.layers: dict[OperatorId, str] = {}  # the names of those that have weights and a name of their own
        self.tensors: dict[TensorId, str] = {}
        self._graph, self._unique = graph, Unique()
        self._expanders = [weight_expanders(subgraph) for subgraph in graph.subgraphs]
        self._noted = _noted(graph)
        names = (tensor.name for subgraph in graph.subgraphs for tensor in subgraph.tensors)
        self._is_rewritten = bool(self._noted) or any(map(_is_label, names))
        scopes, leaves = self._as_written() if self._is_rewritten else self._as_converted()
        numbers = sorted(range(len(graph.subgraphs)), key=lambda number: number != graph.entry)
        for number in numbers:
            self._label_ends(number)
            self._label_computed(number, scopes, leaves)
        for number in numbers:
            self._label_the_rest(number)

    def _computing(self, number: int) -> Iterator[tuple[OperatorId, Operator]]:
        operators = enumerate(self._graph.subgraphs[number].operators)
        return ((OperatorId(number, at), operator) for at, operator in operators if at not in self._expanders[number])

    def _kept(self, name: str) -> str:
        """Return the label that a rewritten model has for the tensor of this name."""
        whole, bracket, part = name.partition(" [")
        return self._noted.get(whole, whole if JOINT in whole else _own_name(whole)) + bracket + part

    def _as_written(self) -> tuple[dict[OperatorId, Scope], dict[OperatorId, str]]:
        scopes, leaves = {}, {}
        for number, subgraph in enumerate(self._graph.subgraphs):
            for at, operator in self._computing(number):
                label = self._kept(_output_name(subgraph, operator))
                if _is_label(label) or (label and subgraph.output_set.isdisjoint(operator.writes)):
                    *modules, leaves[at] = label.split(JOINT)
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

        Between two modules, one without a name ends the first if that is a block or a place in a list.
        """
        found, waiting, before = dict[OperatorId, Scope](), list[OperatorId](), Scope()
        for at, _ in self._computing(number):
            if at not in scopes:
                waiting.append(at)
                continue
            shared = _common_start((before, scopes[at]))
            ended = before[:1] if before[1:] or " " in "".join(before) else ()
            found |= {other: shared or (() if other in leaves else ended) for other in waiting}
            waiting, before = [], scopes[at]
        return found

    def _label_ends(self, number: int) -> None:
        subgraph = self._graph.subgraphs[number]
        for noun, ends in (("input", subgraph.inputs), ("output", subgraph.outputs)):
            for index in ends:
                label = self._kept(subgraph.tensors[index].name)
                if number == self._graph.entry or _is_label(label):
                    self._label(number, index, label or noun)

    def _label_computed(self, number: int, scopes: dict[OperatorId, Scope], leaves: dict[OperatorId, str]) -> None:
        operators = dict(self._computing(number))
        modules = {at: scopes.get(at, ()) for at in operators}
        if not self._is_rewritten and 2 * sum(map(bool, modules.values())) < len(modules):
            modules = self._in_blocks(number, operators, modules)
        subgraph = self._graph.subgraphs[number]
        for at, operator in operators.items():
            self.modules[at], label = modules[at], JOINT.join((*modules[at], leaves.get(at) or _word(operator.kind)))
            kept = (self._is_rewritten and self._kept(subgraph.tensors[index].name) for index in operator.writes)
            outputs = [
                self._label(number, index, own or label) for index, own in zip(operator.writes, kept, strict=True)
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
        places, outer = list(operators), () if number == self._graph.entry else (self._subgraph_name(number),)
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
                    noun = (
                        "weights"
                        if tensor.shape[1:] and tensor.dtype not in ("int32", "int64")
                        else "bias"
                        if slot == 2
                        else "constant"
                    )
                    self._label(number, index, f"{self.operators[at]} {noun}")
                    name = re.split(r" [#\[]", self.operators[at].rpartition(JOINT)[2])[0]
                    if noun == "weights" and name != _word(operator.kind):
                        self.layers[at] = name
        for place, output in reversed(self._expanders[number].items()):
            reader = OperatorId(number, next(iter(subgraph.readers[output]), -1))
            self.modules[OperatorId(number, place)] = self.modules.get(reader, ())
            self.operators[OperatorId(number, place)] = label = self._label(number, output, "weights")
            for index in subgraph.operators[place].reads:
                self._label(number, index, f"{label}, as stored")
        prefix = "" if number == self._graph.entry else self._subgraph_name(number) + JOINT
        for index, tensor in enumerate(subgraph.tensors):
            if (number, index) not in self.tensors:
                self._label(number, index, prefix + (self._kept(tensor.name) or "tensor"))

    def _subgraph_name(self, number: int) -> str:
        name = self._graph.subgraph_names[number]
        return name if len(name) <= _LONGEST_SUBGRAPH else f"{name[: _LONGEST_SUBGRAPH - 8]}…{number}"

    def _label(self, number: int, index: int, wanted: str) -> str:
        if (tensor := TensorId(number, index)) not in self.tensors:
            self.tensors[tensor] = self._unique(wanted)
        return self.tensors[tensor]


def _common_start(scopes: Iterable[Sequence[str]]) -> Scope:
    return tuple(names[0] for names in takewhile(lambda names: len(set(names)) == 1, zip(*scopes, strict=False)))


def _is_label(name: str) -> bool:
    return JOINT in name or bool(_PART.search(name))


def _output_name(subgraph: Subgraph, operator: Operator) -> str:
    return next((subgraph.tensors[index].name for index in operator.writes), "")


def _own_name(name: str) -> str:
    """Return a name that has no module path, or the end of one that has."""
    own = without_number(name).partition(";")[0].removeprefix("serving_default_")
    if len(own) > _LONGEST_NAME:
        own = own.rpartition("/")[2][-_LONGEST_NAME:]
    return own


def _word(kind: str) -> str:
    """Return an operator's kind without its domain and its overload: "aten::_softmax.out" is "softmax"."""
    name = short_name(kind) if "::" in kind else kind.rpartition(".")[2]
    return name.strip("_").lower() or "operator"
