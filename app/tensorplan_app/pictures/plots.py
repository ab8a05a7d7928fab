"""The window's plots, drawn again for files: always whole, and on white."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

import tensorplan as tp
from tensorplan_app.pictures import svg
from tensorplan_app.pictures.colouring import SPLIT_COLOUR, Colouring, colour_of_module, colouring
from tensorplan_app.pictures.geometry import (
    HEADROOM,
    TENSOR_COLOURS,
    Rectangles,
    Unit,
    View,
    clear_of,
    highest_by_column,
    lanes,
    origin,
)
from tensorplan_app.pictures.reference_lines import reference_lines
from tensorplan_app.pictures.svg import Drawing
from tensorplan_app.report import tensor_facts, wording
from tensorplan_app.report.labels import JOINT, shortened
from tensorplan_app.report.pool_stats import PoolStats

WIDTH, LEFT, RIGHT = 1100, 130, 30
_TITLE, _CAPTION, _PLAN, _CURVE, _AXIS = 36, 46, 340, 110, 60  # heights
_BAND = 17
_MOST_RECTANGLES, _MOST_WITH_DETAILS = 20_000, 5_000
_BAR_PITCH = 22


class Frame(NamedTuple):
    """A plot's place in the drawing."""

    drawing: Drawing
    view: View
    top: int

    def y(self, up: float) -> float:
        return self.top + self.view.y(up)

    def axis(self, title: str, labels: dict[float, str]) -> None:
        drawing, bottom = self.drawing, self.top + self.view.height
        drawing.line(LEFT, self.top, LEFT, bottom)
        drawing.line(LEFT, bottom, LEFT + self.view.width, bottom)
        drawing.text(0, 0, title, "middle", svg.QUIET, transform=f"translate(22 {(self.top + bottom) / 2}) rotate(-90)")
        for up, label in labels.items():
            drawing.line(LEFT - 4, self.y(up), LEFT, self.y(up))
            drawing.text(LEFT - 7, self.y(up) + 4, label, "end", svg.QUIET)

    def level(self, up: float, label: str, colour: str, anchor: str, *, label_below: bool = False) -> None:
        right = LEFT + self.view.width
        self.drawing.line(LEFT, self.y(up), right, self.y(up), colour, dashed=True)
        baseline = self.y(up) + (14 if label_below else -5)
        width = len(label) * (svg.CHARACTER_WIDTH - 0.5)  # a veil keeps it readable over tensors
        left = right - width if anchor == "end" else LEFT + 6
        self.drawing.add(
            "rect",
            x=left,
            y=baseline - 11,
            width=width,
            height=14,
            fill="white",
            fill_opacity=0.75,
            pointer_events="none",
        )
        self.drawing.text(right if anchor == "end" else LEFT + 6, baseline, label, anchor, colour)


def timelines(
    title: str, shown: Sequence[tuple[PoolStats, tp.Plan]], room: int | None = None, scheme: str | None = None
) -> Drawing:
    """Draw each plan above its pool's live bytes. `room` is what the budget leaves, if there is only one pool."""
    bands = max((len(stats.structure.bands) for stats, _ in shown if stats.structure), default=0) * _BAND
    pitch = _CAPTION + _PLAN + bands + _CURVE + _AXIS
    drawing = Drawing(WIDTH, _TITLE + pitch * len(shown), title)
    for number, (stats, plan) in enumerate(shown):
        top, start, colours = _TITLE + pitch * number, origin(stats.records), colouring(stats, scheme)
        pool = f"{stats.pool.name}: " if len(stats.problem.pools) > 1 else ""
        drawing.text(16, top + 12, f"{pool}{plan.strategy}, {wording.size(plan.total)}, {wording.quality(plan)}")
        drawing.legend(LEFT, top + 32, colours.legend)
        tasks = stats.task_range
        across = View(tasks.start - start - 0.5, tasks.stop - start - 0.5, 0, 1, WIDTH - LEFT - RIGHT, _PLAN - 12)
        highest = max(each.total for own, each in shown if own is stats and type(each) is type(plan))
        _plan(Frame(drawing, across, top + _CAPTION), stats, plan, colours, highest, room)
        _modules(Frame(drawing, across, top + _CAPTION + _PLAN - 8), stats, colours)
        _curve(drawing, across, top + _CAPTION + _PLAN + bands, stats)
    return drawing


def _modules(frame: Frame, stats: PoolStats, colours: Colouring) -> None:
    if (structure := stats.structure) is None:
        return
    for depth, band in enumerate(structure.bands):
        for first, last, path in band:
            left, right = (
                LEFT + min(max(frame.view.x(task), 0), frame.view.width) for task in (first - 0.5, last + 0.5)
            )
            plain = TENSOR_COLOURS[colour_of_module(structure, path)] if colours.is_by_module else "#E4E7EB"
            fill, top = SPLIT_COLOUR if path in structure.splits else plain, frame.top + depth * _BAND
            if right - left >= 2:
                place = {"x": left, "y": top, "width": right - left - 1, "height": _BAND - 1}
                frame.drawing.add("rect", JOINT.join(path), **place, fill=fill)
            if right - left >= len(path[-1]) * (svg.CHARACTER_WIDTH - 1) + 4:
                frame.drawing.text((left + right) / 2, top + 12, path[-1], "middle", font_size=10)


def _plan(frame: Frame, stats: PoolStats, plan: tp.Plan, colours: Colouring, highest: int, room: int | None) -> None:
    unit = Unit.suiting(highest)
    if isinstance(plan, tp.ObjectPlan):
        edges = lanes(plan)
        tall = np.flatnonzero(np.diff(edges) * frame.view.height >= svg.FONT_SIZE).tolist()
        frame.axis("Objects", {(edges[at] + edges[at + 1]) / 2: tensor_facts.object_size(plan, at) for at in tall})
        _tensors(frame, Rectangles.of(plan, unit), stats, plan, colours, ())
        return
    room = room if room is not None and 0 <= room <= 1.5 * highest else None
    top = max(highest, room or 1) / unit.nbytes * HEADROOM
    frame, levels = frame._replace(view=frame.view._replace(top=top)), reference_lines(stats.peak, plan.total, room)
    frame.axis(f"Address ({unit.name})", {up: f"{up:,g}" for up in svg.ticks(0, top, 8)})
    lines = [frame.y(level.nbytes / unit.nbytes) for level in levels]
    _tensors(frame, Rectangles.of(plan, unit), stats, plan, colours, lines)
    for level in levels:
        colour = svg.ALARM if level.is_budget else svg.INK
        frame.level(level.nbytes / unit.nbytes, level.label, colour, "end", label_below=level.label_below)


def _tensors(
    frame: Frame, shapes: Rectangles, stats: PoolStats, plan: tp.Plan, colours: Colouring, lines: Sequence[float]
) -> None:
    records, edges = shapes.in_pixels(frame.view)
    _, distinct = np.unique(edges, axis=1, return_index=True)
    areas, fills = ((edges[2] - edges[0]) * (edges[3] - edges[1]))[distinct], colours.of(len(plan.records))
    for place in np.sort(distinct[np.argsort(-areas, kind="stable")[:_MOST_RECTANGLES]]).tolist():
        record, (left, top, right, bottom) = int(records[place]), edges[:, place].tolist()
        x, y, width, height = LEFT + left, frame.top + top, right - left, bottom - top
        is_plain, has_details = min(width, height) < 4, len(distinct) <= _MOST_WITH_DETAILS or min(width, height) >= 4
        tooltip = tensor_facts.card(stats, plan, record) if has_details else ""
        outline: dict[str, str | float] = {} if is_plain else {"stroke": svg.INK, "stroke_width": 0.4}
        frame.drawing.add(
            "rect", tooltip, x=x, y=y, width=width, height=height, fill=TENSOR_COLOURS[fills[record]], **outline
        )
        _label(frame.drawing, stats.label(record, plan), x, width, *clear_of(y, y + height, lines))


def _label(drawing: Drawing, name: str, left: float, width: float, top: float, bottom: float) -> None:
    """A tall and narrow tensor, as the largest ones often are, gets its name turned."""
    is_turned = bottom - top > width and len(name) * svg.CHARACTER_WIDTH > width - 10
    along, across = (bottom - top, width) if is_turned else (width, bottom - top)
    if along >= 48 and across >= svg.FONT_SIZE + 1:
        place = f"translate({left + width / 2:g} {(top + bottom) / 2:g}){' rotate(-90)' if is_turned else ''}"
        most = int(along - 10) // svg.CHARACTER_WIDTH
        text = shortened(name, lambda text: len(text) <= most) or wording.short(name, most)
        drawing.text(0, 4, text, "middle", transform=place, pointer_events="none")


def _curve(drawing: Drawing, across: View, top: int, stats: PoolStats) -> None:
    unit, start = Unit.suiting(stats.peak), origin(stats.records)
    view = across._replace(top=max(stats.peak, 1) / unit.nbytes * HEADROOM, height=_CURVE)
    frame, bottom = Frame(drawing, view, top), top + _CURVE
    heights = top + view.y(highest_by_column(stats.tasks - start - 0.5, stats.live / unit.nbytes, view))
    steps = "".join(f"H{LEFT + x}V{heights[x]:.1f}" for x in np.flatnonzero(np.diff(heights, prepend=-1)))
    outline = f"M{LEFT} {bottom}{steps}H{LEFT + view.width}V{bottom}Z"
    drawing.add("path", d=outline, fill=svg.ACCENT, fill_opacity=0.3, stroke=svg.ACCENT)
    frame.axis(f"Live ({unit.name})", {up: f"{up:,g}" for up in svg.ticks(0, view.top, 3)})
    marks = svg.ticks(view.left, view.right, 8, whole=True)
    for task in marks:
        x, name = LEFT + view.x(task), stats.task_name(int(task) + start)
        drawing.line(x, bottom, x, bottom + 4)
        drawing.text(x, bottom + 17, stats.tick(int(task)), "middle", svg.QUIET)
        drawing.text(x, bottom + 31, name.split(" ")[0][:18], "middle", svg.QUIET, font_size=10)
    noun = stats.task_noun.capitalize() + (f"s after {start:,}" if start else "")
    drawing.text(LEFT + view.width / 2, bottom + 48, noun, "middle", svg.QUIET)


def strategy_bars(title: str, outcomes: Sequence[tp.Outcome]) -> Drawing:
    """Draw each plan's total as a bar, with a mark at its lower bound."""
    plans = [
        outcome.plan
        for outcome in sorted(outcomes, key=lambda outcome: outcome.sort_key)
        if outcome.plan and outcome.status == "ok"
    ]
    left, top = 210, _TITLE + 8
    drawing = Drawing(WIDTH, top + _BAR_PITCH * len(plans) + 30, title)
    scale = (WIDTH - left - 110) / max(1, *(plan.total for plan in plans), 1)
    for row, plan in enumerate(plans):
        y, bound = top + _BAR_PITCH * row, left + plan.lower_bound * scale
        drawing.text(left - 8, y + 13, plan.strategy, "end")
        drawing.add(
            "rect", wording.size(plan.total), x=left, y=y + 2, width=plan.total * scale, height=14, fill="#56B4E9"
        )
        drawing.line(bound, y, bound, y + 18, svg.INK)
        drawing.text(left + plan.total * scale + 6, y + 13, tp.format_bytes(plan.total))
    drawing.text(left, top + _BAR_PITCH * len(plans) + 16, "The black mark is the lower bound.", fill=svg.QUIET)
    return drawing
