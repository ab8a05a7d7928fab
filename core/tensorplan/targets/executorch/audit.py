"""The plan that the file has, for the checker, and the checker's faults in the program's own terms."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import pairwise

from tensorplan.check import check
from tensorplan.formats.pte.dataflow import results_of
from tensorplan.graph.operators.executorch import updates_its_operand
from tensorplan.problem.plans import OffsetPlan
from tensorplan.problem.records import Records
from tensorplan.targets.executorch.arenas import PIECE, Arena, Row
from tensorplan.targets.executorch.in_place import takeovers
from tensorplan.targets.executorch.lifetimes import Lifetimes

_JOINED = " from instruction "


class Audit:
    """`rows` and `pool` are what new plans place. `start` is the task of the method's first instruction."""

    def __init__(self, arena: Arena, lifetimes: Lifetimes, rows: Sequence[Row], pool: Records, start: int) -> None:
        self._arena, self._lifetimes, self._start = arena, lifetimes, start
        self._method, self._flow = arena.traced.method, arena.traced.flow
        own = list(self._by_branch(self._without_unread_inputs(rows)))
        records = arena.records(own, takeovers(lifetimes, overlap=False))
        records = pool if own == list(rows) and records.names == pool.names else records
        by_name = {row.name: row for row in own}
        self._rows = [
            replace(by_name[name], nbytes=nbytes, last=last)
            for name, nbytes, last in zip(
                records.names or (), records.nbytes.tolist(), records.last.tolist(), strict=True
            )
        ]
        plan, size = OffsetPlan(records, [row.offset for row in self._rows]), arena.size - arena.spare
        # The arena may be larger than its tensors need, and that is what the runtime takes.
        self.plan = replace(plan, granule=size) if 0 < plan.total < size else plan

    def faults(self) -> Iterator[str]:
        """Yield clauses. A new plan repairs each of these."""
        found = [
            (fault, sorted(map(self._rows.__getitem__, fault.records), key=self._birth)) for fault in check(self.plan)
        ]
        # A branch's result that overwrites something is found once more where the branches join.
        for fault, rows in [(fault, rows) for fault, rows in found if rows[-1].buffer != PIECE] or found:
            yield self._collision(*rows) if rows[1:] else fault.message
        arena = self._arena
        for value, tensor in arena.tensors.items():
            if (end := arena.offsets[value] + tensor.nbytes) > arena.size:
                yield f"value {value} ends at byte {end:,} of an arena of {arena.size:,}, so the method does not load."
        for place, instruction in enumerate(self._method.instructions):
            for result in results_of(self._method, instruction) if updates_its_operand(instruction.name) else ():
                offsets = {arena.offsets.get(value) for value in (result, instruction.arguments[0])}
                if len(offsets) > 1 and None not in offsets:
                    update = f"{self._named(place)} updates value {instruction.arguments[0]} in place"
                    yield f"{update}, but its result, value {result}, lies elsewhere."

    def _birth(self, row: Row) -> int:
        """Return the instruction that first writes it, or -1 if it is there before the start."""
        return -1 if row.buffer in self._flow.state or row.buffer in self._flow.inputs else row.first - self._start

    def _named(self, place: int) -> str:
        names = (f" ({instruction.name})" for instruction in self._method.instructions[place : place + 1])
        return f"instruction {place}{next(names, '')}"

    def _collision(self, old: Row, new: Row) -> str:
        low, high = max(old.offset, new.offset), min(row.offset + row.nbytes for row in (old, new))
        shared, place = f"{high - low:,} bytes at offset {low:,}", self._birth(new)
        old_name, new_name = (row.name.partition(_JOINED)[0] for row in (old, new))
        if self._birth(old) == place:
            when = f"at {self._named(place)}" if place >= 0 else "before instruction 0"
            return f"{old_name} and {new_name} are both written {when}, and share {shared}."
        is_kept = old.buffer in self._flow.state or old.buffer in self._flow.outputs
        need = "to the end" if is_kept else f"until {self._named(old.last - self._start)}"
        return f"{self._named(place)} writes {new_name} over {old_name}, which is needed {need}. They share {shared}."

    def _without_unread_inputs(self, rows: Sequence[Row]) -> list[Row]:
        """An input that nothing reads is only copied in. It needs no bytes, unless it lands on what is there then."""
        flow = self._flow
        unread = set(flow.inputs).difference(flow.outputs, *(each.reads + each.writes for each in flow.accesses))
        early = [row for row in rows if self._birth(row) < 0] if unread else []

        def is_harmless(row: Row) -> bool:
            others = (other for other in early if other is not row)
            return not any(-row.nbytes < row.offset - other.offset < other.nbytes for other in others)

        return [replace(row, nbytes=0) if row.buffer in unread and is_harmless(row) else row for row in rows]

    def _by_branch(self, rows: Sequence[Row]) -> Iterator[Row]:
        """Only one branch of a cond runs, so the exporter lets both use the same bytes.

        A branch's result is then a record to the end of its branch. Another holds its bytes from where they join.
        """
        flow, start, spans = self._flow, self._start, dict(self._lifetimes.own)
        held, joins = dict[int, set[int]](), dict[int, int]()  # by pointer
        for place, source, target in flow.moves:
            end = flow.branch_ends[place]
            if end is not None and spans[source].first > flow.branch_starts[place]:
                spans[source] = spans[source].until(end - 1)
                held.setdefault(target, set()).update(held.get(source, {source}))
                joins[target] = max(joins.get(target, 0), end)
            else:
                spans[source] = self._lifetimes.spans[source]
        for row in rows:
            yield row if row.buffer in flow.state else replace(row, last=start + spans[row.buffer].last)
        by_buffer, by_join = {row.buffer: row for row in rows}, dict[int, list[Row]]()
        for target, join in joins.items():
            for buffer in sorted(held[target] & by_buffer.keys()) if join <= spans[target].last else ():
                result = replace(by_buffer[buffer], buffer=PIECE, first=start + join, last=start + spans[target].last)
                by_join.setdefault(join, []).append(result)
        for join, results in by_join.items():
            yield from _each_byte_once(results, join)


def _each_byte_once(results: Sequence[Row], join: int) -> Iterator[Row]:
    """Cut the results of a cond's branches, which may lie on one another, into pieces that do not."""
    ends, seen = sorted({end for row in results for end in (row.offset, row.offset + row.nbytes)}), Counter[str]()
    for low, high in pairwise(ends):
        if there := [row for row in results if row.offset <= low < row.offset + row.nbytes]:
            longest = max(there, key=lambda row: row.last)
            name = " or ".join(dict.fromkeys(row.name for row in there if row.last == longest.last))
            seen[name] += 1
            part = f", part {seen[name]}" if seen[name] > 1 else ""
            yield replace(longest, name=f"{name}{_JOINED}{join} on{part}", nbytes=high - low, offset=low)
