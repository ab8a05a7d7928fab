"""Find the order of operators with the lowest peak.

What is alive depends only on which operators have run, not on their order. So the search goes through those sets by
size, and keeps the lowest peak that reaches each. It is exact unless there are too many, and is then a beam search.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import NamedTuple

from tensorplan._support.progress import Monitor
from tensorplan._support.units import format_bytes
from tensorplan.graph import Graph, Subgraph
from tensorplan.graph.operators import has_side_effects
from tensorplan.rewrites.candidate import Candidate, RewriteStep, original_places
from tensorplan.rewrites.costs import RewriteCosts

_MOST_MOVES = 150_000  # tried in all, which takes about a second
_MOST_OPERATORS = 20_000
_MOST_CHOICES = 32  # for one state; the operators that became ready last are tried first


class _State(NamedTuple):
    peak: int
    alive: int
    done: int  # a bit for each operator
    ready: tuple[int, ...]
    last: int  # the operator that led here
    earlier: "_State | None"


def reorder(candidate: Candidate, costs: RewriteCosts, monitor: Monitor) -> Candidate:
    main = candidate.graph.main
    if len(main.operators) > _MOST_OPERATORS:
        return candidate
    search = _Search(main, costs, _control_edges(candidate.graph))
    before = search.peak_as_stored()
    best = search.best_below(before, monitor)
    if best is None:
        return candidate
    order = list(search.with_constants(best))
    moved = [place for place, was in zip(order, range(len(order)), strict=True) if place != was]
    quality = "the lowest of any order" if search.is_exact or best.peak == search.least else "the lowest that was found"
    description = (
        f"Run the operators in another order. The peak of their tensors falls from {format_bytes(before)} "
        f"to {format_bytes(best.peak)}, {quality}."
    )
    reordered = replace(main, operators=tuple(main.operators[place] for place in order))
    return candidate.with_main(reordered, RewriteStep("order", description, original_places(main, moved)))


def _control_edges(graph: Graph) -> Mapping[int, set[int]]:
    """Return by its place the operators that the file wants run before an operator."""
    places = {operator.origin: place for place, operator in enumerate(graph.main.operators)}
    predecessors = defaultdict[int, set[int]](set)
    for earlier, later in graph.control_edges or ():
        if earlier in places and later in places:
            predecessors[places[later]].add(places[earlier])
    return predecessors


class _Search:
    def __init__(self, subgraph: Subgraph, costs: RewriteCosts, control_edges: Mapping[int, set[int]]) -> None:
        self._subgraph, self._control_edges, self.is_exact = subgraph, control_edges, True
        self._constants = costs.expanders
        self._places = [place for place in range(len(subgraph.operators)) if place not in self._constants]
        self._sizes = costs.planned_bytes
        self._readers = [sum(1 << place for place in readers) for readers in subgraph.readers]
        self._needs, self._followers = dict[int, int](), {place: list[int]() for place in self._places}
        for place, earlier in self._dependencies():
            self._needs[place] = sum(1 << before for before in earlier)
            for before in earlier:
                self._followers[before].append(place)
        kept = set(subgraph.outputs)
        self._frees = {place: set(each.reads) - kept for place, each in enumerate(subgraph.operators)}
        self._unread = {index for index, readers in enumerate(subgraph.readers) if not readers} - kept
        inputs = sum(self._sizes[index] for index in set(subgraph.inputs) - self._unread)
        # No order goes below what one operator holds. Starting at this bound lets more be scheduled greedily.
        operands = ({*subgraph.operators[place].reads, *subgraph.operators[place].writes} for place in self._places)
        least = max((sum(self._sizes[index] for index in operand) for operand in operands), default=0)
        self.least = least
        self._start = _State(
            least, inputs, 0, tuple(place for place in self._places if not self._needs[place]), -1, None
        )

    def _dependencies(self) -> Iterator[tuple[int, set[int]]]:
        subgraph, with_effect = self._subgraph, set[int]()
        for place in self._places:
            operator = subgraph.operators[place]
            earlier = {subgraph.writers.get(index, place) for index in operator.reads}
            earlier = earlier.union(self._control_edges.get(place, ())) - self._constants
            if has_side_effects(subgraph, operator):
                earlier, with_effect = earlier | with_effect, {place}
            yield place, {before for before in earlier if before < place}

    def peak_as_stored(self) -> int:
        state = self._start
        for place in self._places:
            state = self._after(state._replace(earlier=None, ready=()), place)
        return state.peak

    def best_below(self, limit: int, monitor: Monitor) -> _State | None:
        states, moves_left = [self._start], _MOST_MOVES
        for steps_left in range(len(self._places), 0, -1):
            monitor.raise_if_cancelled()
            reached: dict[int, _State] = {}
            allowed = max(moves_left // steps_left, min(moves_left // 8, 4 * _MOST_MOVES // len(self._places)))
            for state in states:
                if allowed < 0 and state is not states[0]:
                    self.is_exact = False
                    break
                tried, followers = self._next_states(state)
                allowed, moves_left = allowed - tried, moves_left - tried
                for follower in followers:
                    if follower.peak < reached.get(follower.done, follower._replace(peak=limit)).peak:
                        reached[follower.done] = follower
            states = sorted(reached.values(), key=lambda state: state[:2])
        return states[0] if states else None

    def _next_states(self, state: _State) -> tuple[int, list[_State]]:
        """Return the moves tried, and the states worth following.

        A move that raises neither the peak nor what stays alive is never wrong, so it needs no alternative.
        """
        followers = []
        for place in state.ready[:_MOST_CHOICES]:
            followers.append(after := self._after(state, place))
            if after.peak == state.peak and after.alive <= state.alive:
                return len(followers), [after]
        self.is_exact &= len(state.ready) <= _MOST_CHOICES
        return len(followers), followers

    def _after(self, state: _State, place: int) -> _State:
        done, writes = state.done | 1 << place, self._subgraph.operators[place].writes
        during = state.alive + sum(self._sizes[index] for index in writes)
        freed = sum(self._sizes[index] for index in self._frees[place] if not self._readers[index] & ~done)
        freed += sum(self._sizes[index] for index in writes if index in self._unread)
        newly_ready = (follower for follower in self._followers[place] if not self._needs[follower] & ~done)
        ready = (*newly_ready, *(other for other in state.ready if other != place))
        return _State(max(state.peak, during), during - freed, done, ready, place, state)

    def with_constants(self, final: _State) -> Iterator[int]:
        """Yield the order that leads to a state. Constants are expanded just before they are first read."""
        order, state = [], final
        while state.earlier is not None:
            order.append(state.last)
            state = state.earlier
        waiting = set(self._constants)
        for place in reversed(order):
            yield from self._after_its_constants(place, waiting)
        yield from sorted(waiting)

    def _after_its_constants(self, place: int, waiting: set[int]) -> Iterator[int]:
        for index in self._subgraph.operators[place].reads:
            if (writer := self._subgraph.writers.get(index, -1)) in waiting:
                waiting.remove(writer)
                yield from self._after_its_constants(writer, waiting)
        yield place
