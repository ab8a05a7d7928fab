"""The bars of the need: their colours and scale, and a drawing of them for files."""

import zlib
from collections.abc import Sequence
from typing import NamedTuple

import tensorplan as tp
from tensorplan_app.pictures import svg
from tensorplan_app.report import wording
from tensorplan_app.report.verdict_words import Bar

_LIMIT_REACH = 4  # a track is cut at this many times the need, or its bar would be too short to read
CUT_AT = 0.9  # of a track
# By a word in a part's name. A part has the same colour in every file.
_COLOURS = {
    "weights": "#009E73",
    "kv cache": "#56B4E9",
    "mutable state": "#8E7CC3",
    "scratch": "#CC79A7",
    "temporaries": "#CC79A7",
    "tail": "#E69F00",
    "file": "#009E73",
    "cpu": "#E5772E",
    "indirection": "#B5A642",
    "freed": "#C98B8B",
    "unused": "#999999",
    "alignment": "#999999",
    "tensors": "#4D94D0",
}
_OTHER_COLOURS = ("#6B8E9E", "#A6761D", "#7FB069", "#5E60CE", "#D4A373", "#2A9D8F", "#B56576", "#8D99AE")
_WIDTH, _PITCH, _LEFT, _RIGHT = 1100, 26, 230, 130


class Track(NamedTuple):
    nbytes: int  # that its whole length would stand for
    limit: float | None  # where the limit is marked, as a share of the length
    is_cut: bool  # the limit lies far beyond its end, and a gap says so


def colour_of(part: str) -> str:
    name = part.lower()
    other = _OTHER_COLOURS[zlib.crc32(name.encode()) % len(_OTHER_COLOURS)]
    return next((colour for word, colour in _COLOURS.items() if word in name), other)


def track_of(bar: Bar, bars: Sequence[Bar]) -> Track:
    most = max(1, bar.total if bar.is_apart else max(other.total for other in bars if not other.is_apart))
    if bar.limit is not None and bar.limit > _LIMIT_REACH * most:
        return Track(round(most / (CUT_AT / 2)), 1, is_cut=True)
    length = max(most, bar.limit or 0)
    return Track(length, None if bar.limit is None else bar.limit / length, is_cut=False)


def limit_words(bar: Bar) -> str:
    if not bar.limit:
        return ""
    share = bar.total / bar.limit
    return f"{'<1%' if share < 0.005 else f'{share:,.0%}'} of {wording.budget(bar.limit)}"


def legend_of(bars: Sequence[Bar]) -> dict[str, str]:
    """Name the parts with their sizes, which are those of the judged bar if it has them."""
    ordered = sorted((bar for bar in bars if not bar.is_apart), key=lambda bar: bar.is_judged)
    sizes = {name: nbytes for bar in ordered for name, nbytes in bar.parts.items()}
    return {f"{name} {tp.format_bytes(nbytes)}": colour_of(name) for name, nbytes in sizes.items()}


def need_drawing(bars: Sequence[Bar]) -> svg.Drawing:
    legend = legend_of(bars)
    drawing = svg.Drawing(_WIDTH, _PITCH * (len(bars) + 1 + len(legend) // 5) + 20, "What it needs", is_titled=False)
    length = _WIDTH - _LEFT - _RIGHT
    for row, bar in enumerate(bars):
        top, track, left = 12 + _PITCH * row, track_of(bar, bars), float(_LEFT)
        ink = svg.ALARM if bar.limit is not None and bar.total > bar.limit else svg.INK
        drawing.text(16, top + 13, bar.title)
        drawing.text(_LEFT - 10, top + 13, tp.format_bytes(bar.total), "end", ink, font_weight="bold")
        drawing.text(_LEFT + length + 10, top + 13, limit_words(bar), fill=svg.QUIET)
        drawing.add("rect", x=_LEFT, y=top, width=length, height=18, fill="#E4E7EB")
        for name, nbytes in bar.parts.items():
            width = length * nbytes / track.nbytes
            drawing.add(
                "rect", f"{name}\n{nbytes:,} bytes", x=left, y=top, width=width, height=18, fill=colour_of(name)
            )
            left += width
        if track.is_cut:
            drawing.add(
                "path", d=f"M{_LEFT + CUT_AT * length} {top + 19}l8 -20h7l-8 20Z", fill="white", stroke=svg.QUIET
            )
        if track.limit is not None:
            drawing.add("rect", x=_LEFT + track.limit * length - 1, y=top - 3, width=2, height=24, fill=svg.ALARM)
    drawing.legend(_LEFT, 26 + _PITCH * len(bars), legend)
    return drawing
