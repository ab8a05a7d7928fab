"""Every broken limit, what the figures leave out or assume, and what stays on the CPU."""

from collections.abc import Iterator

import tensorplan as tp
from tensorplan_app.common.settings import Settings
from tensorplan_app.gui.findings import findings
from tensorplan_app.gui.linked_text import LinkedText, Phrase, Styled
from tensorplan_app.gui.state.session import Session
from tensorplan_app.report import tables, wording

_MOST_ROWS = 200


class NotesPanel(LinkedText):
    def __init__(self, session: Session) -> None:
        super().__init__("Notes")
        self._session = session
        self._shown: tp.Problem | None = None
        session.results_changed.connect(self._show)

    def _show(self) -> None:
        if (problem := self._session.problem) and problem is not self._shown:
            self._shown = problem
            found = self._session.comparison.findings if self._session.comparison else ()
            self.say([*findings(self._session, found), *_paragraphs(problem, self._session.settings)])


def _in_code(problem: tp.Problem, settings: Settings) -> Iterator[Phrase]:
    """Yield the lines that give the application the runtime options that are set here."""
    for _, title, options, code in tp.TARGETS[problem.target].tunings if problem.target in tp.TARGETS else ():
        if options.items() <= settings.runtime_options.items():
            yield [Styled(f"{title}: ", is_bold=True), code]


def _paragraphs(problem: tp.Problem, settings: Settings) -> Iterator[Phrase]:
    yield from ([Styled(notice.message, "caution")] for notice in problem.notices)
    operators = tables.cpu_operators(problem)
    if operators.length:
        yield [Styled(operators.title, is_bold=True)]
    for row in range(min(operators.length, _MOST_ROWS)):
        kinds, indices, reason = (column.text(row) for column in operators.columns)
        yield [kinds, Styled(f" (#{indices}): {reason}.", "quiet")]
    handovers = tables.flex(problem)
    if handovers.length:
        yield [Styled(handovers.title, is_bold=True)]
    for row in range(min(handovers.length, _MOST_ROWS)):
        name, operator, handling, extra, reason = (column.text(row) for column in handovers.columns)
        yield [name, Styled(f" for #{operator} is {handling}, for {extra} more: {reason}.", "quiet")]
    yield from _in_code(problem, settings)
    yield [Styled("About the figures", is_bold=True)]
    if problem.delegation and problem.pools:
        yield [wording.lowering_facts(problem.delegation)]
    if counted := [wording.other_memory(part) for part in problem.beside if part.held]:
        yield [f"Counted beside the plan: {'; '.join(counted)}."]
    for limited in (part for part in problem.beside if part.limit is not None):
        yield [f"In another memory, of {tp.format_bytes(limited.limit or 0)}: {wording.other_memory(limited)}."]
    yield from ([remark] for remark in wording.remarks(problem))
    if device := problem.device:
        assumed = f" Assumed: {', '.join(device.assumed).replace('_', ' ')}." if device.assumed else ""
        yield [f"The limits of {device.name}: {device.source or 'as its driver reports them'}.{assumed}"]
