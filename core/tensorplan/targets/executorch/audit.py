"""The plan that the file has, for the checker, and the checker's faults in the program's own terms."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import pairwise

from tensorplan.check import Fault, check
from tensorplan.formats.pte.dataflow import results_of
from tensorplan.graph.operators.executorch import updates_its_operand
from tensorplan.problem.plans import OffsetPlan
from tensorplan.problem.records import Records
from tensorplan.targets.executorch.arenas import PIECE, Arena, Row
from tensorplan.targets.executorch.in_place import takeovers
from tensorplan.targets.executorch.lifetimes import Lifetimes, Span

_JOINED = " from instruction "


def given_plan(arena: Arena, lifetimes: Lifetimes, rows: Sequence[Row], start: int, pool: Records) -> OffsetPlan:
    """`start` is the task of the method's first instruction, and `pool` has the records that new plans place."""
    own = list(_by_branch(lifetimes, _without_unread_inputs(lifetimes, rows), start))
    records = arena.records(own, takeovers(lifetimes, overlap=False))
    records = pool if own == list(rows) and records.names == pool.names else records
    offsets = {row.name: row.offset for row in own}
    plan = OffsetPlan(records, [offsets[name] for name in records.names or ()])
    # The arena may be larger than its tensors need, and that is what the runtime takes.
    return replace(plan, granule=arena.size - arena.spare) if 0 < plan.total < arena.size - arena.spare else plan


def _without_unread_inputs(lifetimes: Lifetimes, rows: Sequence[Row]) -> list[Row]:
    """An input that nothing reads is only copied in. So it needs no bytes, unless it lands on what is there already."""
    flow = lifetimes.traced.flow
    unread = set(flow.inputs).difference(flow.outputs, *(access.reads + access.writes for access in flow.accesses))
    early = [row for row in rows if row.buffer in flow.state or row.buffer in flow.inputs] if unread else []

    def is_harmless(row: Row) -> bool:
        others = (other for other in early if other is not row)
        return not any(-row.nbytes < row.offset - other.offset < other.nbytes for other in others)

    return [replace(row, nbytes=0) if row.buffer in unread and is_harmless(row) else row for row in rows]


def _by_branch(lifetimes: Lifetimes, rows: Sequence[Row], start: int) -> Iterator[Row]:
    """Only one branch of a cond runs, so the exporter lets both use the same bytes.

    A branch's result is then a record to the end of its branch. Another holds its bytes from where the branches join.
    """
    flow, spans = lifetimes.traced.flow, dict(lifetimes.own)
    held, joins = dict[int, set[int]](), dict[int, int]()  # by pointer
    for place, source, target in flow.moves:
        end = flow.branch_ends[place]
        if end is not None and spans[source].first > flow.branch_starts[place] and source not in flow.inputs:
            spans[source] = spans[source].until(end - 1)
            held.setdefault(target, set()).update(held.get(source, {source}))
            joins[target] = max(joins.get(target, 0), end)
        else:
            spans[source] = lifetimes.spans[source]
    for row in rows:
        yield row if row.buffer in flow.state else replace(row, last=start + spans[row.buffer].last)
    by_buffer, by_join = {row.buffer: row for row in rows}, dict[int, list[Row]]()
    for target, join in joins.items():
        span = Span(start + join, start + spans[target].last)
        for buffer in sorted(held[target]) if span.first <= span.last else ():
            if result := by_buffer.get(buffer):
                by_join.setdefault(join, []).append(replace(result, buffer=PIECE, first=span.first, last=span.last))
    for join, results in by_join.items():
        yield from _each_byte_once(results, join)


def _each_byte_once(results: Sequence[Row], join: int) -> Iterator[Row]:
    """Cut the results of a cond's branches, which may lie on one another, into pieces that do not."""
    ends = sorted({end for row in results for end in (row.offset, row.offset + row.nbytes)})
    names: dict[str, int] = {}
    for low, high in pairwise(ends):
        if there := [row for row in results if row.offset <= low < row.offset + row.nbytes]:
            longest = max(there, key=lambda row: row.last)
            name = " or ".join(dict.fromkeys(row.name for row in there if row.last == longest.last))
            names[name] = names.get(name, 0) + 1
            part = f", part {names[name]}" if names[name] > 1 else ""
            yield replace(longest, name=f"{name}{_JOINED}{join} on{part}", nbytes=high - low, offset=low)


def plan_faults(arena: Arena, lifetimes: Lifetimes, plan: OffsetPlan, start: int) -> Iterator[str]:
    """Yield clauses. A new plan repairs each of these."""
    faults, names = check(plan), plan.records.names or ()
    # A branch's result that overwrites something is found once more where the branches join.
    latest = {fault: max(fault.records, key=lambda record: plan.records.first[record]) for fault in faults}
    for fault in [fault for fault in faults if _JOINED not in names[latest[fault]]] or faults:
        yield _collision(arena, lifetimes, plan, fault, start) if fault.task is not None else fault.message
    method, offsets = arena.traced.method, arena.offsets
    for value, tensor in arena.tensors.items():
        if (end := offsets[value] + tensor.nbytes) > arena.size:
            yield f"value {value} ends at byte {end:,} of an arena of {arena.size:,}, so the method does not load."
    for place, instruction in enumerate(method.instructions):
        for result in results_of(method, instruction) if updates_its_operand(instruction.name) else ():
            if (
                result in offsets
                and offsets.get(operand := instruction.arguments[0], offsets[result]) != offsets[result]
            ):
                yield (
                    f"instruction {place} ({instruction.name}) updates value {operand} in place, but its result, "
                    f"value {result}, lies elsewhere."
                )


def _collision(arena: Arena, lifetimes: Lifetimes, plan: OffsetPlan, fault: Fault, start: int) -> str:
    records, instructions = plan.records, arena.traced.method.instructions
    old, new = sorted(fault.records, key=lambda record: (records.first[record], -records.last[record]))
    low = int(max(plan.offsets[old], plan.offsets[new]))
    nbytes = int(min(plan.offsets[record] + records.nbytes[record] for record in (old, new))) - low
    place, where = max(int(records.first[new]) - start, 0), f"{nbytes:,} bytes at offset {low:,}"
    old_name, new_name = (records.name(record).partition(_JOINED)[0] for record in (old, new))
    if records.first[old] == records.first[new] or place >= len(instructions):
        return f"{old_name} and {new_name} are both alive at instruction {place}, and share {where}."
    last = int(records.last[old]) - start
    is_read = last < lifetimes.last_step or (last == lifetimes.last_step and not _is_kept(arena, records.name(old)))
    need = f"until instruction {last} ({instructions[last].name})" if is_read else "to the end"
    return (
        f"instruction {place} ({instructions[place].name}) writes {new_name} over {old_name}, which is needed {need}. "
        f"They share {where}."
    )


def _is_kept(arena: Arena, name: str) -> bool:
    flow = arena.traced.flow
    return any(name.startswith(f"value {buffer} ") for buffer in (*flow.state, *flow.outputs))
