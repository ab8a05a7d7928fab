"""The `takes_over` column of a record file, and that key of a saved plan."""

from collections.abc import Iterable, Iterator

from tensorplan._support.integers import first_true
from tensorplan.problem.notices import Notice, Topic
from tensorplan.problem.pool import Pool
from tensorplan.problem.records import Chains
from tensorplan.problem.takeovers import NO_SOURCE, SplitChainError, chained, chained_plan, sources_by_name


def with_takeovers(pool: Pool, names: list[str | None], remarks: list[Notice]) -> Pool:
    """Return the pool with a record for each chain of rows, and add to `remarks` what the user should know."""
    if not any(names):
        return pool
    records = chained(pool.records, sources_by_name(pool.records, names))
    assert records.chains is not None
    remarks += _rounded_up(records.chains)
    try:
        return Pool(pool.name, records, pool.given and chained_plan(pool.given, records))
    except SplitChainError as error:
        remarks.append(Notice(f"The plan in the file is invalid: {error.cause}", topic=Topic.FAULT))
        return Pool(pool.name, records)


def faults_among(remarks: Iterable[Notice]) -> tuple[Notice, ...]:
    return tuple(notice for notice in remarks if notice.topic is Topic.FAULT)


def _rounded_up(chains: Chains) -> Iterator[Notice]:
    rows, sources, _ = chains
    differs = (sources != NO_SOURCE) & (rows.sizes != rows.sizes[sources])
    if (row := first_true(differs)) is not None:
        yield Notice(
            f"{rows.name(row)!r} takes over a tensor of another size. Plans, bounds and checks give both the larger."
        )
