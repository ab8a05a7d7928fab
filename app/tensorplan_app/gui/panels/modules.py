"""The peak and the weights by module, as a tree with bars. Choosing a module selects its operators."""

from PySide6.QtCore import QRectF, QSignalBlocker, Qt
from PySide6.QtGui import QPainter, QResizeEvent, QShowEvent
from PySide6.QtWidgets import QStyle, QStyledItemDelegate, QStyleOptionViewItem, QTreeWidget, QTreeWidgetItem

import tensorplan as tp
from tensorplan_app.gui import theme
from tensorplan_app.gui.state.opened import Opened
from tensorplan_app.gui.state.session import Session
from tensorplan_app.gui.table_view import Index
from tensorplan_app.report import wording
from tensorplan_app.report.folding import nesting
from tensorplan_app.report.modules import FIGURES
from tensorplan_app.report.structure import Path

_SHARE = Qt.ItemDataRole.UserRole
_RIGHT = Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter


class _Bars(QStyledItemDelegate):
    def paint(self, painter: QPainter, option: QStyleOptionViewItem, index: Index) -> None:
        super().paint(painter, option, index)
        if share := index.data(_SHARE):
            is_selected = bool(option.state & QStyle.StateFlag.State_Selected)
            area = QRectF(option.rect).adjusted(3, 2, -1, -2)
            ink = option.palette.highlightedText().color() if is_selected else theme.colour("accent")
            area.setLeft(area.right() - max(area.width() * share, 1))
            ink.setAlpha(70)
            painter.fillRect(area, ink)


class _Item(QTreeWidgetItem):
    def __init__(self, module: tp.Module, whole: tp.Module, rank: int) -> None:
        super().__init__([module.name or "The whole model"])
        self.module, self._keys = module, (rank, *(getattr(module, name) for _, name, _ in FIGURES))
        self.setToolTip(0, f"{module.operators:,} operators")
        for place, (_, name, _) in enumerate(FIGURES, start=1):
            nbytes = self._keys[place]
            self.setText(place, tp.format_bytes(nbytes) if nbytes else "")
            self.setToolTip(place, wording.exact(nbytes))
            self.setTextAlignment(place, _RIGHT)
            self.setData(place, _SHARE, nbytes / (getattr(whole, name) or 1))

    def __lt__(self, other: QTreeWidgetItem) -> bool:
        """The first column sorts in the order in which the modules run."""
        assert isinstance(other, _Item)
        place = self.treeWidget().sortColumn()
        return bool(self._keys[place] < other._keys[place])


class ModulesPanel(QTreeWidget):
    """A module gets its rows when it is first opened, since a large model has thousands."""

    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session, self._bars = session, _Bars()
        self._listed: Opened | None = None
        self.rows: dict[Path, _Item] = {}
        self.setAccessibleName("Modules")
        self.setHeaderLabels(["Module", *(title for title, _, _ in FIGURES)])
        self.setUniformRowHeights(True)
        self.setIndentation(12)
        self.header().setStretchLastSection(False)
        for place, (title, _, meaning) in enumerate(FIGURES, start=1):
            self.setItemDelegateForColumn(place, self._bars)
            self.setColumnWidth(place, max(map(self.fontMetrics().horizontalAdvance, (title, "88.8 MiB"))) + 18)
            self.headerItem().setTextAlignment(place, _RIGHT)
            self.headerItem().setToolTip(place, meaning)
            self.headerItem().setData(place, Qt.ItemDataRole.InitialSortOrderRole, Qt.SortOrder.DescendingOrder)
        self.sortByColumn(0, Qt.SortOrder.AscendingOrder)
        self.setSortingEnabled(True)
        self.itemExpanded.connect(self._add_children)
        self.itemSelectionChanged.connect(self._choose)
        session.selection.pool_changed.connect(self._refill)
        session.selection.focus_changed.connect(self._mark)
        session.selection.matches_changed.connect(self._light)

    def showEvent(self, event: QShowEvent) -> None:
        self._refill()

    def resizeEvent(self, event: QResizeEvent) -> None:
        super().resizeEvent(event)
        others = sum(map(self.columnWidth, range(1, self.columnCount())))
        self.setColumnWidth(0, max(self.viewport().width() - others, self.fontMetrics().horizontalAdvance("8" * 15)))

    def _refill(self) -> None:
        current = self._session.current
        if not self.isVisible() or current is self._listed:
            return
        with QSignalBlocker(self):
            self.clear()
        self._listed, self.rows = current, {}
        if current and (whole := current.problem.modules):
            self.rows[()] = root = _Item(whole, whole, 0)
            self.addTopLevelItem(root)
            self._add_children(root)
            root.setExpanded(True)
        self._mark()

    def _add_children(self, parent: QTreeWidgetItem) -> None:
        if isinstance(parent, _Item) and not parent.childCount():
            whole = self.rows[()].module
            items = [_Item(module, whole, rank) for rank, module in enumerate(parent.module.children)]
            for item in (item for item in items if item.module.children):
                item.setChildIndicatorPolicy(QTreeWidgetItem.ChildIndicatorPolicy.ShowIndicator)
            self.rows |= {item.module.path: item for item in items}
            parent.addChildren(items)
            self._light()

    def _mark(self) -> None:
        """Mark the selected module, or else the innermost listed one that has the selected operator."""
        now, graph = self._session.selection.now, self._listed and self._listed.graph
        if graph is None or self._listed is not self._session.current:
            return
        operator = now.operator or graph.operator_at(now.task)
        path = now.module if now.module is not None else graph.outline.layer_of(operator) if operator else ()
        if now.module and now.module not in self.rows:
            for outer in (outer for outer in sorted(nesting(now.module[:-1])) if outer in self.rows):
                self.rows[outer].setExpanded(True)
        while path and not (path in self.rows and all(self.rows[outer].isExpanded() for outer in nesting(path[:-1]))):
            path = path[:-1]
        with QSignalBlocker(self):
            self.setCurrentItem(self.rows[path])

    def _light(self) -> None:
        matches, graph = self._session.selection.matches, self._listed and self._listed.graph
        lit = set[Path]()
        if matches and graph and self._listed is self._session.current:
            operators = filter(None, (graph.nodes[node].operator for node in matches.nodes))
            lit = lit.union(*map(nesting, set(map(graph.outline.layer_of, operators))))
        for path, item in self.rows.items():
            item.setData(0, Qt.ItemDataRole.BackgroundRole, theme.match_tint() if path in lit else None)

    def _choose(self) -> None:
        if isinstance(item := next(iter(self.selectedItems()), None), _Item):
            self._session.select_module(item.module.path, item.module.tasks)
