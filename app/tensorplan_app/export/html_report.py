"""One HTML page that needs no other file: the need, the timeline, the peak, the modules and the settings."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from html import escape
from importlib.metadata import version

import tensorplan as tp
from tensorplan_app.common.settings import Settings
from tensorplan_app.pictures import plots
from tensorplan_app.pictures.need_bars import need_drawing
from tensorplan_app.report import insights, modules, summary, tables, verdict_words, wording
from tensorplan_app.report.pool_stats import PoolStats
from tensorplan_app.report.remedies import remedy_table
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
svg rect:has(title):hover { stroke: #000; stroke-width: 2 }
summary { cursor: pointer } h2 + details, details.more { margin: .6em 0 }
.modules { font-size: 14px } .modules details > :not(summary) { margin-left: 1.2em }
.modules summary { list-style: none } .modules summary .name::before { content: "▸ " }
.modules details[open] > summary .name::before { content: "▾ " }
.module { display: flex; gap: .6em; padding: .1em 0; border-bottom: 1px solid #8882 } .module .name { flex: 1 }
.module .number { flex: 0 0 9em; padding: 0 .3em }
.module .bar { background: linear-gradient(to left, #4d94d066 var(--share), transparent var(--share)) }
"""


def html_report(
    comparison: tp.Comparison,
    pool_stats: Mapping[str, PoolStats],
    settings: Settings,
    remedies: Sequence[tp.Remedy],
    verdict: tp.Verdict | None = None,
) -> str:
    title, tone = verdict_words.headline(comparison)
    problem = comparison.problem
    parts = [
        f'<!DOCTYPE html><html lang="en"><meta charset="utf-8"><title>{escape(title)}</title><style>{_STYLE}</style>',
        f'<h1 class="{tone}">{escape(title)}</h1>',
        *([str(need_drawing(bars))] if (bars := verdict_words.bars(comparison)) else []),
        html_list([*comparison.problems, *_proof(comparison, verdict)]),
        *_timelines(comparison, pool_stats),
        *([f"<h2>What would help</h2>{html_table(remedy_table(remedies))}"] if remedies else []),
        html_list(f"{remedy.title}: {remedy.code}" for remedy in remedies if remedy.code),
        *_peak(comparison, pool_stats),
        *(_modules(problem.modules) if problem.modules else ()),
        f"<h2>What it needs</h2>{html_table(tables.parts(comparison))}",
        html_list([*problem.warnings, *wording.remarks(problem)]),
        f"<h2>Settings</h2>{html_table(_settings(comparison, settings))}",
        *(part for pool in comparison.pools for part in _strategies(pool, pool_stats[pool.pool.name])),
        *(
            f"<h2>{table.title}</h2>{html_table(table)}"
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


def timeline(comparison: tp.Comparison, stats: PoolStats) -> str:
    """Draw the plan that the verdict is about."""
    plan, room = comparison.deployable[stats.pool.name], summary.room(comparison, stats.pool.name)
    return str(plots.timelines("Timeline. Point at a tensor for its details.", [(stats, plan)], room))


def _timelines(comparison: tp.Comparison, pool_stats: Mapping[str, PoolStats]) -> Iterator[str]:
    """All but the largest pool are folded away."""
    for place, stats in enumerate(sorted(pool_stats.values(), key=lambda stats: -stats.peak)):
        heading, drawing = f"<summary>The pool {escape(stats.pool.name)}</summary>", timeline(comparison, stats)
        yield f'<details class="more">{heading}{drawing}</details>' if place else drawing


def _peak(comparison: tp.Comparison, pool_stats: Mapping[str, PoolStats]) -> Iterator[str]:
    if (peak := comparison.peak) is None:
        return
    problem, tensors = comparison.problem, peak.tensors
    place = escape(wording.task_label(problem, peak.task))
    overlap = f", of which {tp.format_bytes(peak.shared)} can overlap" if peak.shared else ""
    alive = f"{wording.size(peak.nbytes)} alive{overlap}"
    yield f"<h2>The peak</h2><p>It is at {place}, with {alive}. The largest there:</p>"
    columns = [Column("Tensor", [wording.brief(tensor.label) for tensor in tensors])]
    if problem.outline:
        makers = ["" if own.producer is None else wording.task_label(problem, own.producer) for own in tensors]
        columns += (
            Column("Shape", [wording.shape(tensor.shape or ()) for tensor in tensors]),
            Column("Written by", makers),
        )
    yield html_table(tables.Table("", [*columns, *tables.exact_and_rounded([tensor.nbytes for tensor in tensors])]))
    name, stats = max(pool_stats.items(), key=lambda pair: pair[1].peak)
    if len(pool_stats) > 1:
        yield f"<p>In the largest pool, {escape(name)}, whose own peak is {tp.format_bytes(stats.peak)}:</p>"
    yield html_list(
        insight.text if insight.record is None else f"{stats.label(insight.record)} {insight.text}"
        for insight in insights.insights(stats, comparison.deployable[name])
    )


def _modules(whole: tp.Module) -> Iterator[str]:
    def rows(module: tp.Module) -> str:
        cells = f'<span class="name">{escape(module.name or "The whole model")}</span>'
        for nbytes, most in ((getattr(module, name), getattr(whole, name)) for _, name, _ in modules.FIGURES):
            text = tp.format_bytes(nbytes) if nbytes else ""
            cells += f'<span class="number bar" style="--share: {nbytes / (most or 1):.1%}">{text}</span>'
        if not module.children:
            return f'<div class="module">{cells}</div>'
        inner = "".join(map(rows, module.children))
        return f'<details{"" if module.path else " open"}><summary class="module">{cells}</summary>{inner}</details>'

    if whole.children:
        titles = "".join(
            f'<b class="number" title="{escape(meaning)}">{title}</b>' for title, _, meaning in modules.FIGURES
        )
        yield f'<h2>Modules</h2><div class="modules"><div class="module"><b class="name">Module</b>{titles}</div>'
        yield f"{rows(whole)}</div>"


def _strategies(pool: tp.PoolComparison, stats: PoolStats) -> Iterator[str]:
    yield f'<details class="more"><summary>Every strategy for the pool {escape(pool.pool.name)}</summary>'
    yield f"<p>{wording.pool_facts(stats.records, stats.peak)}.</p>"
    outcomes = sorted(pool.outcomes, key=lambda outcome: outcome.sort_key)
    yield str(plots.strategy_bars("Strategies", outcomes))
    table = tables.strategies(outcomes)
    yield html_table(
        table._replace(columns=[*table.columns, tables.Column("", [outcome.reason or "" for outcome in outcomes])])
    )
    yield "</details>"


def html_list(sentences: Iterable[str]) -> str:
    items = "".join(f"<li>{escape(sentence)}" for sentence in sentences)
    return items and f"<ul>{items}</ul>"


def html_table(table: tables.Table) -> str:
    styles = [' class="number"' if column.is_numeric else "" for column in table.columns]
    lines = ["".join(f"<th{style}>{column.title}" for style, column in zip(styles, table.columns, strict=True))]
    lines += (
        "".join(f"<td{style}>{escape(column.text(row))}" for style, column in zip(styles, table.columns, strict=True))
        for row in range(table.length)
    )
    return f"<table>{''.join(f'<tr>{line}' for line in lines)}</table>"
