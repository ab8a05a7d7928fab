"""All that is known of the selected tensor or, if there is none, of the selected range or operator."""

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import islice

import numpy as np

from tensorplan_app.gui.linked_text import Link, LinkedText, Phrase, Styled
from tensorplan_app.gui.state.session import Session
from tensorplan_app.report import ranges, tables, tensor_facts, wording
from tensorplan_app.report.labels import JOINT
from tensorplan_app.report.model_graph import ModelGraph
from tensorplan_app.report.pool_stats import PoolStats, sharing_memory
from tensorplan_app.report.structure import Id

_MOST_LINKS, _MOST_OPERANDS = 6, 60
_LONGEST_TITLE = 60
_FATES = {"fused": "fused away", "cpu": "stays on the CPU", "variable": "a variable, beside the plan"}


class DetailsPanel(LinkedText):
    def __init__(self, session: Session) -> None:
        super().__init__("Details")
        self._session = session
        for signal in (session.selection.focus_changed, session.selection.plan_changed):
            signal.connect(self._show)

    def _show(self) -> None:
        stats, tensor = self._session.stats, self._session.selection.now.tensor
        graph, now = self._session.current and self._session.current.graph, self._session.selection.now
        if tensor is None and stats and now.span:
            self._show_span(stats, now.span, now.module)
        elif (
            tensor is None
            and graph
            and (operator := now.operator or graph.operator_at(now.task)) in graph.node_of
            and operator
        ):
            self._show_operator(graph, operator)
        elif stats is None or tensor is None:
            self.say([[Styled("Click a tensor in the timeline or in a table.", "quiet")]])
        elif tensor < len(stats.records):
            self.say(
                [[Styled(wording.short(stats.label(tensor), _LONGEST_TITLE), is_bold=True)]],
                self._rows(stats, tensor),
            )
        else:
            other = tables.unallocated(stats.problem)[tensor - len(stats.records)]
            rows = [("Shape", [wording.shape(other.shape)]), ("Fate", [f"{_FATES[other.fate]} {other.note}".strip()])]
            label = tables.labels_by_name(stats.problem).get(other.name, other.name)
            self.say([[Styled(wording.short(label, _LONGEST_TITLE), is_bold=True)]], rows)

    def _show_span(self, stats: PoolStats, span: tuple[int, int], path: tuple[str, ...] | None) -> None:
        where = wording.task_span(stats.problem, *span)
        title: Phrase = (
            [Styled(JOINT.join(path), is_bold=True), f", {where}"]
            if path
            else [Styled(wording.capitalised(where), is_bold=True)]
        )
        self.say([title], ((label, [text]) for label, text in ranges.totals(stats, *span, path).items()))

    def _show_operator(self, graph: ModelGraph, operator: Id) -> None:
        node, rows = graph.nodes[graph.node_of[operator]], list[tuple[str, Phrase]]()
        for role, each in islice(graph.operands(operator), _MOST_OPERANDS):
            name = Link(each.name, partial(self._session.select_pool, *each.record)) if each.record else each.name
            rows.append((role, [name, Styled(f" {each.facts}", "quiet")]))
        rows += [("Options", [options])] if (options := graph.options(operator)) else []
        if path := graph.outline.module_of(operator):
            rows.insert(0, ("Module", [JOINT.join(path)]))
        reason = [[Styled(f"It stays on the CPU: {node.on_cpu}.", "caution")]] if node.on_cpu else []
        self.say([[Styled(f"Operator {node.number}: {node.title}", is_bold=True)], *reason], rows)

    def _rows(self, stats: PoolStats, record: int) -> Iterator[tuple[str, Phrase]]:
        plan, change, records = self._session.plan, self._session.selection.change, stats.records
        plan = plan if plan and record < len(plan.records) else None
        yield from ((label, [text]) for label, text in tensor_facts.facts(stats, plan, record).items())
        for fate in stats.problem.delegation.tensors if stats.problem.delegation else ():
            if (fate.pool, fate.record) == (stats.pool.name, record):
                yield "Fate", [", ".join(filter(None, (fate.fate, fate.note)))]
        if stats.pool.tensors:
            info = stats.pool.tensors[record]
            tasks = {"Written by": [] if info.producer is None else [info.producer], "Read by": info.consumers}
            for label, own in tasks.items():
                links = [
                    Link(f"{stats.task_number(task)} {stats.task_name(task)}", partial(change, task=task, tensor=None))
                    for task in own
                ]
                yield label, _listed(links, len(own)) or ["the model's caller"]
        if plan is not None:
            others = sharing_memory(plan, record)
            others = others[others < len(records)]
            nearest = np.searchsorted(records.first[others], records.first[record]) - _MOST_LINKS // 2
            shown = others[max(min(int(nearest), len(others) - _MOST_LINKS), 0) :][:_MOST_LINKS].tolist()
            links = [
                Link(wording.short(stats.label(other), _LONGEST_TITLE), partial(change, tensor=other))
                for other in shown
            ]
            yield "Shares with", _listed(links, len(others)) or ["nothing"]
        if records.name(record) != wording.short(stats.label(record), _LONGEST_TITLE):
            yield "In the file", [records.name(record)[:2000]]


def _listed(links: Sequence[Link], count: int) -> Phrase:
    parts: list[str | Link] = [part for link in links[:_MOST_LINKS] for part in (", ", link)][1:]
    return [*parts, f" and {count - _MOST_LINKS:,} more"] if count > _MOST_LINKS else parts
