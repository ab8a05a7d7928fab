"""Results as a Python prompt and a notebook show them. The library's results call these functions by name."""

import json
from collections.abc import Iterable, Iterator, Mapping
from html import escape
from pathlib import Path
from typing import Any

import tensorplan as tp
from tensorplan_app.cli import json_output
from tensorplan_app.common.settings import Settings
from tensorplan_app.export.exporter import Exporter
from tensorplan_app.export.html_report import html_list, html_table, timeline
from tensorplan_app.pictures.need_bars import need_drawing
from tensorplan_app.pictures.sweep_plot import sweep_plot
from tensorplan_app.report import differences, rewrites, summary, sweeps, verdict_words, wording
from tensorplan_app.report.pool_stats import stats_by_pool

Result = tp.Comparison | tp.Fit | tp.Diff | tp.Sweep | tp.Verdict
_Row = Mapping[str, Any]

_MOST_TIMELINES, _MOST_CHANGES = 4, 20
_STYLE = (
    "<style>.tensorplan svg { max-width: 100%; height: auto } .tensorplan td:not(.number) { text-align: left }</style>"
)


def headline(result: Result) -> str:
    match result:
        case tp.Comparison():
            return summary.headline(result)[0]
        case tp.Fit():
            before, after = (
                tp.format_bytes(own) for own in (result.needed_as_is or result.before.needed, result.needed)
            )
            verdict = f", {wording.VERDICTS[result.verdict].lower()}" if result.verdict else ""
            file = f"written to {result.output}" if result.output else "not written"
            return f"from {before} to {after}{verdict}, {file}"
        case tp.Diff():
            return differences.headline(result).removesuffix(".")
        case tp.Sweep():
            return sweeps.conclusion(result).removesuffix(".")
    return wording.verdict_title(result)


def to_dict(result: Result) -> dict[str, Any]:
    remedies = tp.remedies(result) if isinstance(result, tp.Comparison) else ()
    return dict(json.loads(json_output.as_text(_fields(result, remedies))))


def _fields(result: Result, remedies: Iterable[tp.Remedy] = ()) -> dict[str, Any]:
    match result:
        case tp.Comparison():
            return json_output.of_comparison(result, remedies)
        case tp.Fit():
            return json_output.of_fit(result)
        case tp.Diff():
            return json_output.of_diff(result)
        case tp.Sweep():
            return json_output.of_sweep(result)
    return json_output.of_verdict(result)


def tables(result: Result) -> dict[str, dict[str, list[Any]]]:
    """Each list of objects in the JSON is a table, and so are those that are nested there."""
    fields = _fields(result)
    found = {
        name: rows
        for name, rows in fields.items()
        if isinstance(rows, list | tuple) and rows and isinstance(rows[0], dict)
    }
    if (
        comparison := result.after
        if isinstance(result, tp.Fit)
        else result
        if isinstance(result, tp.Comparison)
        else None
    ):
        found |= {
            "strategies": [{"pool": pool["name"], **plan} for pool in found.pop("pools", ()) for plan in pool["plans"]],
            "tensors": json_output.of_tensors(comparison.problem),
            "peak": fields["peak"]["tensors"] if fields["peak"] else [],
            "modules": list(_flattened(fields["modules"], ())) if fields["modules"] else [],
        }
    return {name: _columns(rows) for name, rows in found.items()}


def _flattened(module: _Row, outer: tuple[str, ...]) -> Iterator[_Row]:
    path = (*outer, module["name"]) if module["name"] else outer
    yield {**{name: value for name, value in module.items() if name != "children"}, "name": " / ".join(path)}
    for child in module["children"]:
        yield from _flattened(child, path)


def _columns(rows: Iterable[_Row]) -> dict[str, list[Any]]:
    rows = list(rows)
    return {name: [row.get(name) for row in rows] for name in dict.fromkeys(name for row in rows for name in row)}


def html(result: Result) -> str:
    title = (
        verdict_words.headline(result)[0]
        if isinstance(result, tp.Comparison)
        else wording.capitalised(headline(result))
    )
    return f'<div class="tensorplan">{_STYLE}<p><b>{escape(title)}.</b></p>{"".join(_sections(result))}</div>'


def _sections(result: Result) -> Iterator[str]:
    match result:
        case tp.Comparison():
            stats = stats_by_pool(result.problem)
            yield from [str(need_drawing(bars))] if (bars := verdict_words.bars(result)) else []
            yield html_list(dict.fromkeys((*result.problems, *(own.message for own in result.problem.notices))))
            yield from (timeline(result, stats[pool.pool.name]) for pool in result.pools[:_MOST_TIMELINES])
            yield html_list(wording.remarks(result.problem))
        case tp.Fit():
            yield html_list([step.description for step in result.steps] or [rewrites.why_unchanged(result)])
            yield from _sections(result.after)
            yield html_list((*rewrites.floors(result), *result.notices))
        case tp.Diff():
            yield html_list(result.problems) + html_table(differences.parts(result))
            yield html_table(differences.tensors(result.tensors[:_MOST_CHANGES])) if result.tensors else ""
        case tp.Sweep():
            yield str(sweep_plot("Memory", "the swept dimension", result, None)) + html_table(
                sweeps.table(result.points)
            )
        case tp.Verdict():
            yield html_list(
                filter(None, (wording.where_it_ran(result), *result.problems, *wording.verdict_remarks(result)))
            )


def export(comparison: tp.Comparison, path: Path) -> tuple[str, ...]:
    """Write a picture or the report."""
    arguments = {**(comparison.problem._arguments or {}), "budget": comparison.budget}
    remedies = tp.remedies(comparison) if path.suffix.lower() == ".html" else []
    stats, settings = stats_by_pool(comparison.problem), Settings().changed(**arguments)
    return Exporter(comparison, comparison.plans, stats, settings, remedies).write(path)
