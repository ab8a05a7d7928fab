"""Compute a large tensor again for each statistic that a norm takes of it, so that it need never exist whole.

A norm over a whole image cannot give its first row before it has seen the last. With its own copy of the layers
before, each mean becomes a stage that ends in a few numbers, and the rest becomes an ordinary stage.
"""

from dataclasses import replace

from tensorplan._support.units import counted
from tensorplan.graph import Subgraph
from tensorplan.rewrites.builder import SubgraphBuilder
from tensorplan.rewrites.candidate import Candidate, RewriteStep, original_places
from tensorplan.rewrites.costs import RewriteCosts
from tensorplan.rewrites.layers import GatheringLayer
from tensorplan.rewrites.recognition import Recogniser
from tensorplan.rewrites.unused import without_unused

_MOST_COPIED = 8  # operators for one statistic
_LEAST_REDUCTION = 1024  # a norm over fewer elements is over channels, which stripes do not cut


def recompute_for_norms(candidate: Candidate, costs: RewriteCosts) -> Candidate:
    main, recogniser, sizes = candidate.graph.main, Recogniser(costs), costs.planned_bytes
    large = max(sizes, default=0) // 2
    gathering = (
        place for place, own in enumerate(recogniser.layers) if any(isinstance(layer, GatheringLayer) for layer in own)
    )
    chains = {
        place: _ancestors(main, recogniser, sizes, place, large)
        for place in gathering
        if _is_over_an_image(main, place)
    }
    chains = {place: chain for place, chain in chains.items() if chain}
    if not chains:
        return candidate
    writer = _Writer(main, {place for chain in chains.values() for place in chain})
    for place in range(len(main.operators)):
        writer.add(place, chains.get(place, []))
    description = f"Compute the input of {counted(len(chains), 'statistic')} again, rather than keep it."
    rewritten = without_unused(writer.builder.subgraph(main.name, main.inputs, main.outputs))
    if len(rewritten.operators) == len(main.operators):
        return candidate
    return candidate.with_main(rewritten, RewriteStep("recompute", description, original_places(main, list(chains))))


def _is_over_an_image(main: Subgraph, place: int) -> bool:
    source, output = (main.tensors[index] for index in (main.operators[place].reads[0], *main.operators[place].writes))
    return source.elements >= _LEAST_REDUCTION * output.elements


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
    """Operators that have been copied are put off until something else needs their results."""

    def __init__(self, main: Subgraph, copied: set[int]) -> None:
        self._main, self._put_off = main, copied
        self.builder = SubgraphBuilder(main.tensors)

    def add(self, place: int, chain: list[int]) -> None:
        operators, copies = self._main.operators, dict[int | None, int | None]()
        if place in self._put_off and self._main.output_set.isdisjoint(operators[place].writes):
            return
        for own in (*chain, place):
            operator = operators[own]
            self._catch_up([index for index in operator.reads if index not in copies])
            outputs = (
                (self.builder.part(self._main.tensors[operator.writes[0]], "again", {}),)
                if own in chain
                else operator.outputs
            )
            inputs = tuple(copies.get(index, index) for index in operator.inputs)
            self.builder.operators.append(replace(operator, inputs=inputs, outputs=outputs))
            copies |= dict(zip(operator.outputs, outputs, strict=True))
        self._put_off.discard(place)

    def _catch_up(self, needed: list[int]) -> None:
        for index in needed:
            if (writer := self._main.writers.get(index, -1)) in self._put_off:
                self._put_off.remove(writer)
                self._catch_up(self._main.operators[writer].reads)
                self.builder.operators.append(self._main.operators[writer])
