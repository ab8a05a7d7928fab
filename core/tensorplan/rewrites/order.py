"""Find the order of operators with the lowest peak.

What is alive depends only on which operators have run, not on their order. So the search goes through those sets by
size, and keeps the lowest peak that reaches each. It is exact unless there are too many, and is then a beam search.
A beam loses its way in a long graph, so the stored order is also mended: what only needs weights runs as late as it
can, and what frees memory as early as it can.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import reduce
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
_MOST_MENDING_PASSES, _LONGEST_CHAIN = 8, 4


class _State(NamedTuple):
    peak: int
    alive: int
    done: int  # a bit for each operator
    ready: tuple[int, ...]
    last: int  # the operator that led here
    earlier: "_State | None"


def reorder(candidate: Candidate, costs: RewriteCosts, monitor: Monitor) -> Candidate:
    """Reorder the entry, and each other subgraph that the target plans as a whole of its own."""
    entry, others = candidate.graph.entry, list(costs.other_entries())
    for number, own_costs in ((entry, costs), *others):
        subject = f"the operators of {candidate.graph.subgraph_names[number]!r}" if others else "the operators"
        candidate = _entered_at(_reordered(_entered_at(candidate, number), own_costs, subject, monitor), entry)
    return candidate


def _entered_at(candidate: Candidate, entry: int) -> Candidate:
    graph = candidate.graph
    return candidate if graph.entry == entry else replace(candidate, graph=replace(graph, entry=entry))


def _reordered(candidate: Candidate, costs: RewriteCosts, subject: str, monitor: Monitor) -> Candidate:
    main = candidate.graph.main
    if len(main.operators) > _MOST_OPERATORS:
        return candidate
    search = _Search(main, costs, _control_edges(candidate.graph))
    before = search.peak_as_stored()
    best = search.best_below(before, monitor)
    if not search.is_exact:
        best = search.mended_below(best.peak if best else before, monitor) or best
    if best is None:
        return candidate
    order = list(search.with_constants(best))
    moved = [place for place, was in zip(order, range(len(order)), strict=True) if place != was]
    quality = "the lowest of any order" if search.is_exact or best.peak == search.least else "the lowest that was found"
    description = (
        f"Run {subject} in another order. The peak of their tensors falls from {format_bytes(before)} "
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
        self._sizes, self._has_all_edges = costs.planned_bytes, costs.has_all_edges
        self._reusable = {place: costs.in_place_operands(place) for place in self._places}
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
        self.least = least = max(map(self._held_by, self._places), default=0)
        self._start = _State(
            least, inputs, 0, tuple(place for place in self._places if not self._needs[place]), -1, None
        )

    def _held_by(self, place: int) -> int:
        operator = self._subgraph.operators[place]
        reused = max((self._sizes[index] for index in self._reusable[place]), default=0)
        return sum(self._sizes[index] for index in {*operator.reads, *operator.writes}) - reused

    def _dependencies(self) -> Iterator[tuple[int, set[int]]]:
        subgraph, with_effect = self._subgraph, set[int]()
        for place in self._places:
            operator = subgraph.operators[place]
            earlier = {subgraph.writers.get(index, place) for index in operator.reads}
            earlier = earlier.union(self._control_edges.get(place, ())) - self._constants
            if not self._has_all_edges and has_side_effects(subgraph, operator):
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

    def mended_below(self, limit: int, monitor: Monitor) -> _State | None:
        """Each pass must stay below the one before, so it puts off the chains that made that one's peak."""
        best = None
        for _ in range(max(min(_MOST_MENDING_PASSES, _MOST_OPERATORS // 2 // len(self._places)), 1)):
            monitor.raise_if_cancelled()
            if (state := self._mended(limit)).peak >= limit:
                break
            best, limit = state, state.peak
        return best

    def _mended(self, limit: int) -> _State:
        operators, inputs = self._subgraph.operators, set(self._subgraph.inputs)
        lazy = 0  # a bit for each operator that nothing computed from the inputs leads to
        for place in self._places:
            if not self._needs[place] & ~lazy and inputs.isdisjoint(operators[place].reads) and self._followers[place]:
                lazy |= 1 << place
        # Only what follows an operator that has run is ready here. The others are asked for when they are needed.
        state = self._start._replace(ready=())
        for place in self._places:
            if not (lazy | state.done) >> place & 1:
                state = self._with_needs(state, place)
                while freeing := self._freeing_chain(state, limit):
                    state = freeing
        return reduce(self._with_needs, self._places, state)

    def _with_needs(self, state: _State, place: int) -> _State:
        """Run an operator, after those that it needs and that have not run."""
        wanted, missing = 0, 1 << place & ~state.done
        while missing:
            latest = missing.bit_length() - 1
            wanted |= 1 << latest
            missing = (missing | self._needs[latest]) & ~(wanted | state.done)
        while wanted:
            earliest = (wanted & -wanted).bit_length() - 1
            state, wanted = self._after(state, earliest), wanted ^ 1 << earliest
        return state

    def _freeing_chain(self, state: _State, limit: int) -> _State | None:
        """Return the state after a few ready operators that follow one another, if less is alive then."""
        for place in state.ready[:_MOST_CHOICES]:
            after = state._replace(ready=(place,))
            for _ in range(_LONGEST_CHAIN):
                if not after.ready or (after := self._after(after, after.ready[0])).peak >= limit:
                    break
                if after.alive < state.alive:
                    return after._replace(
                        ready=(*after.ready, *(other for other in state.ready if not after.done >> other & 1))
                    )
        return None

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
        dying = [index for index in self._frees[place] if not self._readers[index] & ~done]
        reused = max((self._sizes[index] for index in self._reusable[place] if index in dying), default=0)
        freed = sum(self._sizes[index] for index in dying)
        freed += sum(self._sizes[index] for index in writes if index in self._unread)
        newly_ready = (follower for follower in self._followers[place] if not self._needs[follower] & ~done)
        ready = (*newly_ready, *(other for other in state.ready if other != place))
        return _State(max(state.peak, during - reused), during - freed, done, ready, place, state)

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
