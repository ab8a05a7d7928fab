"""Compute a large tensor again for each statistic that a norm takes of it, so that it need never exist whole.

A norm over a whole image cannot give its first row before it has seen the last. With its own copy of the layers
before, each mean becomes a stage that ends in a few numbers, and the rest becomes an ordinary stage.
"""

import math
from collections.abc import Mapping
from dataclasses import replace

from tensorplan._support.units import counted
from tensorplan.graph import Operator, Subgraph
from tensorplan.graph.operators import meaning_of
from tensorplan.graph.operators.onnx_rules import FIRST_SPATIAL
from tensorplan.rewrites.builder import SubgraphBuilder
from tensorplan.rewrites.candidate import Candidate, RewriteStep, original_places
from tensorplan.rewrites.costs import RewriteCosts
from tensorplan.rewrites.instance_norms import OpenedNorm, is_instance_norm
from tensorplan.rewrites.layers import GatheringLayer
from tensorplan.rewrites.recognition import Recogniser
from tensorplan.rewrites.unused import without_unused

_MOST_COPIED = 8  # operators for one statistic
_LEAST_REDUCTION = 1024  # a norm over fewer elements is over channels, which stripes do not cut


def recompute_for_norms(candidate: Candidate, costs: RewriteCosts) -> Candidate:
    main, recogniser, sizes = candidate.graph.main, Recogniser(costs), costs.planned_bytes
    large = max(sizes, default=0) // 2
    chains = {
        place: _ancestors(main, recogniser, sizes, place, large)
        for place in range(len(main.operators))
        if _elements_of_a_statistic(main, recogniser, place) >= _LEAST_REDUCTION
    }
    chains = {place: chain for place, chain in chains.items() if chain}
    if not chains:
        return candidate
    writer = _Writer(main, {place for chain in chains.values() for place in chain})
    for place in range(len(main.operators)):
        writer.add(place, chains.get(place, []))
    rewritten = without_unused(writer.builder.subgraph(main.name, main.inputs, main.outputs))
    if len(rewritten.operators) == len(main.operators):
        return candidate
    if any(is_instance_norm(main, main.operators[place]) for place in chains):
        candidate = replace(candidate, reorders_sums=True)
        description = (
            f"Compute the input of {counted(len(chains), 'norm')} twice, for its statistics and for its result, "
            "rather than keep it. That rounds a little differently."
        )
    else:
        description = f"Compute the input of {counted(len(chains), 'statistic')} again, rather than keep it."
    return candidate.with_main(rewritten, RewriteStep("recompute", description, original_places(main, list(chains))))


def _elements_of_a_statistic(main: Subgraph, recogniser: Recogniser, place: int) -> int:
    """Return 0 if the operator takes none that could be taken in parts."""
    operator, layers = main.operators[place], recogniser.layers[place]
    if layers and is_instance_norm(main, operator):
        return math.prod(main.tensors[operator.reads[0]].shape[FIRST_SPATIAL:])
    if any(isinstance(layer, GatheringLayer) for layer in layers):
        return main.tensors[operator.reads[0]].elements // main.tensors[operator.writes[0]].elements
    return 0


def _ancestors(main: Subgraph, recogniser: Recogniser, sizes: list[int], place: int, large: int) -> list[int]:
    """Return the operators that make this one's input from small tensors, or none if they cannot all be split."""
    found, waiting = set[int](), [main.operators[place].reads[0]]
    while waiting:
        if sizes[index := waiting.pop()] > large and main.writers.get(index) not in found:
            writer = main.writers.get(index)
            if writer is None or not recogniser.layers[writer] or len(found) == _MOST_COPIED:
                return []
            found.add(writer)
            waiting += main.operators[writer].reads
    return sorted(found)


class _Writer:
    """Operators that have been copied, and reshapes of their results, are put off until something else needs them."""

    def __init__(self, main: Subgraph, copied: set[int]) -> None:
        self._main, self._put_off = main, copied
        self.builder = SubgraphBuilder(main.tensors)

    def add(self, place: int, chain: list[int]) -> None:
        operators, operator, copies = self._main.operators, self._main.operators[place], dict[int, int]()
        sources = (self._main.writers.get(index) for index in operator.reads)
        if meaning_of(operator).moves_axes and not self._put_off.isdisjoint(sources):
            self._put_off.add(place)
        if place in self._put_off and self._main.output_set.isdisjoint(operator.writes):
            return
        for copied in (operators[own] for own in chain):
            copies[copied.writes[0]] = self.builder.part(self._main.tensors[copied.writes[0]], "again", {})
            self._write(copied, copies)
        if chain and is_instance_norm(self._main, operator):
            norm = OpenedNorm(self.builder, operator)
            statistics = norm.add_statistics(copies[operator.reads[0]])
            self._catch_up(operator.reads)
            norm.add_result(statistics)
        else:
            self._write(operator, copies)
        self._put_off.discard(place)

    def _write(self, operator: Operator, copies: Mapping[int, int]) -> None:
        self._catch_up([index for index in operator.reads if index not in copies])
        inputs, outputs = (
            tuple(None if index is None else copies.get(index, index) for index in indices)
            for indices in (operator.inputs, operator.outputs)
        )
        self.builder.operators.append(replace(operator, inputs=inputs, outputs=outputs))

    def _catch_up(self, needed: list[int]) -> None:
        for index in needed:
            if (writer := self._main.writers.get(index, -1)) in self._put_off:
                self._put_off.remove(writer)
                self._catch_up(self._main.operators[writer].reads)
                self.builder.operators.append(self._main.operators[writer])
