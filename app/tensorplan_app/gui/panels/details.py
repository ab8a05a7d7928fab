"""All that is known of the selected tensor."""

from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np

from tensorplan_app import sheets, tensor_facts, wording
from tensorplan_app.gui.linked_text import Link, LinkedText, Phrase, Styled
from tensorplan_app.gui.state.session import Session
from tensorplan_app.study import Study, sharers

_MOST_LINKS = 8
_LONGEST_TITLE = 60
_FATES = {"fused": "fused away", "cpu": "stays on the CPU", "variable": "a variable, beside the plan"}


class DetailsPanel(LinkedText):
    def __init__(self, session: Session) -> None:
        super().__init__("Tensor details")
        self._session = session
        for signal in (session.selection.focus_changed, session.selection.plan_changed):
            signal.connect(self._show)

    def _show(self) -> None:
        study, tensor = self._session.study, self._session.selection.now.tensor
        if study is None or tensor is None:
            self.say([[Styled("Click a tensor in the timeline or in a table.", "quiet")]])
        elif tensor < len(study.records):
            self.say(
                [[Styled(wording.short(study.records.name(tensor), _LONGEST_TITLE), is_bold=True)]],
                self._rows(study, tensor),
            )
        else:
            other = sheets.unallocated(study.problem)[tensor - len(study.records)]
            rows = [("Shape", [wording.shape(other.shape)]), ("Fate", [f"{_FATES[other.fate]} {other.note}".strip()])]
            self.say([[Styled(wording.short(other.name, _LONGEST_TITLE), is_bold=True)]], rows)

    def _rows(self, study: Study, record: int) -> Iterator[tuple[str, Phrase]]:
        plan, change, records = self._session.plan, self._session.selection.change, study.records
        plan = plan if plan and record < len(plan.records) else None
        yield from ((label, [text]) for label, text in tensor_facts.facts(study, plan, record).items())
        for fate in study.problem.delegation.tensors if study.problem.delegation else ():
            if (fate.pool, fate.record) == (study.pool.name, record):
                yield "Fate", [", ".join(filter(None, (fate.fate, fate.note)))]
        if study.pool.tensors:
            info = study.pool.tensors[record]
            tasks = {"Written by": [] if info.producer is None else [info.producer], "Read by": info.consumers}
            for label, own in tasks.items():
                links = [Link(f"{task} {study.task_name(task)}", partial(change, task=task)) for task in own]
                yield label, _listed(links, len(own)) or ["the model's caller"]
        if plan is not None:
            others = sharers(plan, record)
            others = others[others < len(records)]
            nearest = np.searchsorted(records.first[others], records.first[record]) - _MOST_LINKS // 2
            shown = others[max(min(int(nearest), len(others) - _MOST_LINKS), 0) :][:_MOST_LINKS].tolist()
            links = [Link(wording.short(records.name(other)), partial(change, tensor=other)) for other in shown]
            yield "Shares with", _listed(links, len(others)) or ["nothing"]
        if len(records.name(record)) > _LONGEST_TITLE:
            yield "Full name", [records.name(record)[:2000]]


def _listed(links: Sequence[Link], count: int) -> Phrase:
    parts: list[str | Link] = [part for link in links[:_MOST_LINKS] for part in (", ", link)][1:]
    return [*parts, f" and {count - _MOST_LINKS:,} more"] if count > _MOST_LINKS else parts
