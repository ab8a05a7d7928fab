"""The top of the window: the answer in words."""

from PySide6.QtWidgets import QVBoxLayout, QWidget

import tensorplan as tp
from tensorplan_app import wording
from tensorplan_app.gui.session import Session
from tensorplan_app.gui.theme import Label


class Summary(QWidget):
    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session = session
        self.headline, self.limits = Label(scale=1.6), Label()
        self.facts, self.warnings = Label(tone="quiet"), Label(tone="caution")
        layout = QVBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.setSpacing(3)
        for label in (self.headline, self.limits, self.facts, self.warnings):
            layout.addWidget(label)
        session.problem_changed.connect(self._show_problem)
        for signal in (session.problem_changed, session.outcome_added, session.comparison_finished):
            signal.connect(self._show_answer)

    def _show_problem(self) -> None:
        if problem := self._session.problem:
            if len(problem.pools) == 1:
                records = problem.pools[0].records
                facts = wording.pool_facts(records, tp.peak_breadth(records))
            else:
                facts = f"{len(problem.pools):,} pools, each planned by itself"
            self.facts.say("\n".join([f"{facts}.", *wording.remarks(problem)]))
            self.warnings.say("\n".join(problem.warnings))

    def _show_answer(self) -> None:
        problem, plans, comparison = self._session.problem, self._session.best_plans, self._session.comparison
        if problem is None:
            return
        answer = problem.source.name if problem.source else ""
        if len(plans) == len(problem.pools):
            answer += f" needs {tp.format_bytes(sum(plan.total for plan in plans.values()))}"
            if all(plan.optimal for plan in plans.values()):
                answer += ", proven optimal"
            elif comparison is None:
                answer += " so far"
        self.headline.say(answer)
        if comparison is None or comparison.fits is None:
            self.limits.say("")
        elif comparison.fits:
            self.limits.say("It is within the limits, by arithmetic. Verify proves it on a device.", "good")
        else:
            self.limits.say(f"It does not fit. {comparison.problems[0]}", "bad")
