"""The total falling toward its bound while the searches run."""

from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QPainter, QPaintEvent, QPen
from PySide6.QtWidgets import QPushButton, QWidget

from tensorplan_app.gui import theme
from tensorplan_app.gui.layouts import column, named, row
from tensorplan_app.gui.state.activities import Activity
from tensorplan_app.gui.state.session import Session
from tensorplan_app.report import wording


class _Chart(QWidget):
    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session = session
        self.setFixedHeight(3 * self.fontMetrics().height())

    def paintEvent(self, event: QPaintEvent) -> None:
        if not (history := self._session.history):
            return
        area, end = QRectF(self.rect()).adjusted(4, 4, -4, -4), 1.05 * history[-1].seconds or 1
        low, high = min(point.bound for point in history), max(improvement.total for improvement in history)
        across = [area.left() + area.width() * point.seconds / end for point in history] + [area.right()]
        with QPainter(self) as painter:
            painter.fillRect(self.rect(), self.palette().base())
            for levels, pen in (
                ([point.bound for point in history], QPen(theme.colour("plain"), 1, Qt.PenStyle.DashLine)),
                ([point.total for point in history], QPen(theme.colour("accent"), 2)),
            ):
                heights = (area.bottom() - area.height() * (level - low) / max(high - low, 1) for level in levels)
                painter.setPen(pen)
                painter.drawPolyline([QPointF(x, y) for step, y in enumerate(heights) for x in across[step : step + 2]])


class SearchStrip(QWidget):
    """The chart of a running search. It is hidden where the first plans are optimal already."""

    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session, self.label, self.button = session, theme.Label(tone="quiet", scale=0.9), QPushButton()
        self.chart = named(_Chart(session), "Progress of the search", "The best total over time, and the lower bound")
        self.setLayout(column(self.chart, row(self.label, self.button, grow=self.label)))
        self.button.clicked.connect(self._stop_or_go_on)
        for signal in (session.results_changed, session.activities.changed):
            signal.connect(self._show)
        self.hide()

    def _stop_or_go_on(self) -> None:
        self._session.activities.toggle(Activity.COMPARING, self._session.search_longer)

    def _show(self) -> None:
        session, history = self._session, self._session.history
        self.setVisible(bool(history) and history[0].total > history[0].bound)
        if session.comparison and history:
            is_running = Activity.COMPARING in session.activities.progress
            self.label.say(f"After {history[-1].seconds:.1f} s: {wording.best_so_far(session.comparison)}.")
            self.button.setText("Stop" if is_running else "Search Longer")
            self.button.setEnabled(is_running or session.can_search_longer)
            self.chart.update()
