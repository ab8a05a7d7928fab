"""Where a graph's boxes, links and open modules are drawn.

Boxes lie in rows, in the order in which they run, and an open module has its rows to itself. A link moves sideways only
in the gap between two rows. One that skips rows runs in a lane beside them, so that no link passes behind a box.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import groupby, pairwise
from typing import NamedTuple

import numpy as np

from tensorplan_app.report.folding import Folded, Link
from tensorplan_app.report.structure import Path, shared_start

Point = tuple[float, float]

BOX_WIDTH, HEADER, THICKEST = 152, 19, 8
_LOW_BOX, _TALL_BOX = 24, 36
_COLUMN, _MOST_ABREAST = BOX_WIDTH + 10, 3
_CAPTION, _BEND = 17, 15  # the heights in a gap of a link's words, and of its curve
_LANE, _PADDING = 11, 7


class Frame(NamedTuple):
    path: Path
    edges: tuple[float, float, float, float]  # left, top, right, bottom


class GraphLayout:
    def __init__(self, folded: Folded) -> None:
        self.folded, boxes = folded, folded.boxes
        self._sources = defaultdict[int, list[int]](list)
        for link in folded.links:
            self._sources[link.target].append(link.source)
        self._row_of, self._rows = self._in_rows()
        self._across = self._abreast()
        heights = np.array([_TALL_BOX if box.detail else _LOW_BOX for box in boxes], float)
        self._tops, self._bottoms = self._stacked(heights.tolist())
        tops, across = np.array(self._tops)[self._row_of], np.array(self._across)
        # For each box, its left, top, right and bottom.
        self.rectangles = np.stack([across - BOX_WIDTH / 2, tops, across + BOX_WIDTH / 2, tops + heights], axis=1)
        self.frames: list[Frame] = []  # the outer ones first
        lanes = self._around_the_rows()
        # For each link, points that curves with upright ends join.
        self.routes = [self._route(link, lanes) for link in folded.links]
        sizes = np.array([link.nbytes for link in folded.links], float)
        self.widths = 1 + np.rint((THICKEST - 1) * sizes / sizes.max(initial=1))
        reach = self._reach.max(axis=1, initial=0) + _PADDING
        top = min([0.0, *(frame.edges[1] for frame in self.frames[:1])])
        bottom = max([*self._bottoms[-1:], 0.0, *(frame.edges[3] for frame in self.frames)])
        self.bounds = -float(reach[0]), top - _PADDING, float(reach[1]), bottom + _PADDING

    def _in_rows(self) -> tuple[list[int], list[list[int]]]:
        """Put each box in the first row after its sources that has room, and that is of its own module."""
        row_of, rows, floor, around = list[int](), list[list[int]](), 0, Path()
        for place, box in enumerate(self.folded.boxes):
            if box.around != around:
                floor, around = len(rows), box.around
            row = max(floor, max((row_of[source] + 1 for source in self._sources[place]), default=len(rows) - 1))
            is_late_start = not self._sources[place] and row < len(rows) and self._sources[rows[row][0]]
            if is_late_start or around in self.folded.graph.structure.splits:  # stripes must read one after the other
                row = len(rows)
            while row < len(rows) and len(rows[row]) == _MOST_ABREAST:
                row += 1
                floor = max(floor, row - 2 * _MOST_ABREAST)
            rows += [[] for _ in range(row + 1 - len(rows))]
            rows[row].append(place)
            row_of.append(row)
        return row_of, rows

    def _abreast(self) -> list[float]:
        """Centre each row, with its boxes in the order of their sources."""
        across = [0.0] * len(self._row_of)
        for row in (row for row in self._rows if row[1:]):
            row.sort(key=lambda box: sum(across[source] for source in self._sources[box]))
            for column, box in enumerate(row):
                across[box] = (column - (len(row) - 1) / 2) * _COLUMN
        return across

    def _stacked(self, heights: Sequence[float]) -> tuple[list[float], list[float]]:
        tops, bottoms, before = list[float](), list[float](), Path()
        for row in self._rows:
            around = self.folded.boxes[row[0]].around
            shared = len(shared_start(before, around))
            gap = (len(before) - shared) * _PADDING + (len(around) - shared) * HEADER
            tops.append(bottoms[-1] + _CAPTION + _BEND + gap if bottoms else gap)
            bottoms.append(tops[-1] + max(heights[box] for box in row))
            before = around
        return tops, bottoms

    def _around_the_rows(self) -> dict[int, float]:
        """Give the frames their edges, and return the lane of each box with far links. Short ones go inside long."""
        self._reach = np.tile([(len(row) - 1) * _COLUMN / 2 + BOX_WIDTH / 2 for row in self._rows], (2, 1))
        farthest, lanes = defaultdict[int, int](int), {}
        for link in self.folded.links:
            farthest[link.source] = max(farthest[link.source], self._row_of[link.target])
        spans: list[tuple[range, int | Path]] = list(self._open_modules())
        spans += ((range(self._row_of[box] + 1, row), box) for box, row in farthest.items())
        for rows, owner in sorted((span for span in spans if span[0]), key=lambda span: len(span[0])):
            reach = self._reach[:, rows.start : rows.stop]
            left, right = reach.max(axis=1).tolist()
            if isinstance(owner, int):
                side = int(self._across[owner] > 0 if self._across[owner] else right <= left)
                reach[side] = (left, right)[side] + _LANE
                lanes[owner] = (-left - _LANE, right + _LANE)[side]
                continue
            reach[:] = [[left + _PADDING], [right + _PADDING]]
            first, last = (self.folded.boxes[self._rows[row][0]].around for row in (rows[0], rows[-1]))
            top = self._tops[rows[0]] - HEADER * (len(first) - len(owner) + 1)
            bottom = self._bottoms[rows[-1]] + _CAPTION - _PADDING + _PADDING * (len(last) - len(owner) + 1)
            self.frames.append(Frame(owner, (-left - _PADDING, top, right + _PADDING, bottom)))
        self.frames.sort(key=lambda frame: frame.edges[1])
        return lanes

    def _open_modules(self) -> Iterator[tuple[range, Path]]:
        """Yield the rows of each, the innermost first."""
        paths = [self.folded.boxes[row[0]].around for row in self._rows]
        for depth in range(max(map(len, paths), default=0), 0, -1):
            start = 0
            for path, group in groupby(path[:depth] for path in paths):
                rows = range(start, start := start + len(list(group)))
                if len(path) == depth:
                    yield rows, path

    def _route(self, link: Link, lanes: dict[int, float]) -> list[Point]:
        first, last = self._row_of[link.source], self._row_of[link.target]
        start, end, turn = self._across[link.source], self._across[link.target], self._bottoms[first] + _CAPTION
        points = [(start, self.rectangles.item(link.source, 3)), (start, turn)]
        if last > first + 1:
            points += (lanes[link.source], turn + _BEND), (lanes[link.source], self._tops[last] - _BEND)
        return [*points, (end, self._tops[last])]

    def captions(self) -> dict[int, int]:
        """Return for each box its largest link, whose shape and bytes are written under the box."""
        links = self.folded.links
        return {links[place].source: place for place in sorted(range(len(links)), key=lambda at: links[at].nbytes)}


def curves(route: Sequence[Point]) -> Iterator[tuple[Point, Point, Point]]:
    """Yield the two control points and the end of each Bézier curve of a route."""
    for (x, y), (end_x, end_y) in pairwise(route):
        yield (x, (y + end_y) / 2), (end_x, (y + end_y) / 2), (end_x, end_y)
