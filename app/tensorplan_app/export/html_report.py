"""One HTML page that needs no other file: the verdict, the need, the peak, the settings and the timeline."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from html import escape
from importlib.metadata import version

import tensorplan as tp
from tensorplan_app.common.settings import Settings
from tensorplan_app.pictures import plots
from tensorplan_app.report import insights, summary, tables, wording
from tensorplan_app.report.pool_stats import PoolStats
from tensorplan_app.report.remedies import Remedy, remedy_table
from tensorplan_app.report.tables import Column

_STYLE = """
:root { color-scheme: light dark; font: 15px/1.45 system-ui, sans-serif }
body { max-width: 1100px; margin: 2em auto; padding: 0 1em; overflow-wrap: anywhere }
h2 { margin-top: 1.8em }
.good { color: light-dark(#00704f, #4cd3a5) } .bad { color: light-dark(#b3340a, #ff8f66) }
.caution { color: light-dark(#8a5a00, #f0b849) }
table { border-collapse: collapse; margin: .6em 0 } td, th { padding: .2em .8em; border-bottom: 1px solid #8884 }
th { text-align: left } .number { text-align: right; white-space: nowrap }
svg { max-width: 100%; height: auto; border-radius: 6px }
"""


def html_report(
    comparison: tp.Comparison,
    pool_stats: Mapping[str, PoolStats],
    settings: Settings,
    remedies: Sequence[Remedy],
    verdict: tp.Verdict | None = None,
) -> str:
    title, tone = summary.headline(comparison)
    problem = comparison.problem
    parts = [
        f'<!DOCTYPE html><html lang="en"><meta charset="utf-8"><title>{escape(title)}</title><style>{_STYLE}</style>',
        f'<h1 class="{tone}">{escape(title)}</h1>',
        _list([*comparison.problems, *_proof(comparison, verdict)]),
        f"<h2>What it needs</h2>{_table(tables.parts(comparison))}",
        _list([*problem.warnings, *wording.remarks(problem)]),
        *([f"<h2>What would help</h2>{_table(remedy_table(remedies))}"] if remedies else []),
        *_peak(comparison),
        f"<h2>Settings</h2>{_table(_settings(comparison, settings))}",
        *(part for pool in comparison.pools for part in _pool(pool, pool_stats[pool.pool.name], comparison)),
        *(
            f"<h2>{table.title}</h2>{_table(table)}"
            for table in (tables.cpu_operators(problem), tables.flex(problem))
            if table.length
        ),
    ]
    return "\n".join(parts) + "</html>\n"


def _proof(comparison: tp.Comparison, verdict: tp.Verdict | None) -> list[str]:
    if verdict is not None:
        return [
            f"Verification: {wording.VERDICTS[verdict.verdict]}. {wording.where_it_ran(verdict)}",
            *verdict.problems,
            *wording.verdict_remarks(verdict),
        ]
    return [] if comparison.fits is None else ["This is a limits check: nothing was allocated on a device."]


def _settings(comparison: tp.Comparison, settings: Settings) -> tables.Table:
    problem = comparison.problem
    rows = (
        {"file": problem.source.name if problem.source else "", "target": tp.TARGETS[problem.target].title}
        if problem.target in tp.TARGETS
        else {}
    )
    rows |= {f"input {model_input.name}": wording.shape(model_input.shape or ()) for model_input in problem.inputs}
    rows |= {name: text for name, text in settings.given().items() if name not in ("target", "inputs")} | dict(
        problem.choices
    )
    rows |= {"tensorplan": version("tensorplan")}
    return tables.Table(
        "Settings", [Column("Setting", [name.replace("_", " ") for name in rows]), Column("Value", list(rows.values()))]
    )


def _peak(comparison: tp.Comparison) -> Iterator[str]:
    if peak := comparison.peak:
        place = escape(wording.task_label(comparison.problem, peak.task))
        yield f"<h2>The peak</h2><p>It is at {place}, with {wording.size(peak.nbytes)} alive. The largest there:</p>"
        names = Column("Tensor", [wording.brief(tensor.name) for tensor in peak.tensors])
        yield _table(tables.Table("", [names, *tables.exact_and_rounded([tensor.nbytes for tensor in peak.tensors])]))


def _pool(pool: tp.PoolComparison, stats: PoolStats, comparison: tp.Comparison) -> Iterator[str]:
    name, facts = pool.pool.name, wording.pool_facts(stats.records, stats.peak)
    yield f"<h2>Pool {escape(name)}</h2><p>{facts}. The peak is at {escape(stats.task_label(stats.peak_task))}.</p>"
    yield _list(
        insight.text if insight.record is None else f"{stats.records.name(insight.record)} {insight.text}"
        for insight in insights.insights(stats, pool.best)
    )
    plans = dict.fromkeys(filter(None, (pool.best, pool.runtime)))
    yield str(plots.timelines("Timeline", [(stats, plan) for plan in plans], summary.room(comparison, name)))
    outcomes = sorted(pool.outcomes, key=lambda outcome: outcome.sort_key)
    yield str(plots.strategy_bars("Strategies", outcomes))
    table = tables.strategies(outcomes)
    yield _table(
        table._replace(columns=[*table.columns, tables.Column("", [outcome.reason or "" for outcome in outcomes])])
    )


def _list(sentences: Iterable[str]) -> str:
    return f"<ul>{''.join(f'<li>{escape(sentence)}' for sentence in sentences)}</ul>"


def _table(table: tables.Table) -> str:
    styles = [' class="number"' if column.is_numeric else "" for column in table.columns]
    lines = ["".join(f"<th{style}>{column.title}" for style, column in zip(styles, table.columns, strict=True))]
    lines += (
        "".join(f"<td{style}>{escape(column.text(row))}" for style, column in zip(styles, table.columns, strict=True))
        for row in range(table.length)
    )
    return f"<table>{''.join(f'<tr>{line}' for line in lines)}</table>"
