"""A model's graph, for a file."""

import tensorplan as tp
from tensorplan_app.pictures import svg
from tensorplan_app.pictures.colouring import SPLIT_COLOUR, kind_of
from tensorplan_app.pictures.geometry import TENSOR_COLOURS
from tensorplan_app.pictures.graph_layout import BOX_WIDTH, THICKEST, GraphLayout, curves
from tensorplan_app.report.folding import Box, Folded

LINK_COLOUR = "#8C9096"

_MARGIN, _TITLE, _NARROWEST = 16, 44, 420
_PLAIN_FILL = "#E4E7EB"


def fill_of(folded: Folded, box: Box) -> str | None:
    """Return the colour of an operator's kind. Modules, ends and what stays on the CPU have none."""
    node = folded.graph.nodes[box.nodes[0]]
    if box.folded:
        return SPLIT_COLOUR if box.folded[0] in folded.graph.structure.splits else None
    return TENSOR_COLOURS[kind_of(node.title)[1]] if node.operator and not node.on_cpu else None


def title_of(box: Box) -> str:
    return f"{box.title}  ×{len(box.folded)}" if box.folded[1:] else box.title


def graph_drawing(title: str, layout: GraphLayout) -> svg.Drawing:
    left, top, right, bottom = layout.bounds
    width, folded = max(round(right - left) + 2 * _MARGIN, _NARROWEST), layout.folded
    drawing = svg.Drawing(width, round(bottom - top) + _TITLE + _MARGIN, title)
    drawing.move_origin((width - left - right) / 2, _TITLE - top)
    for path, (left, top, right, bottom) in layout.frames:
        fill = SPLIT_COLOUR if path in folded.graph.structure.splits else svg.ACCENT
        area = {"x": left, "y": top, "width": right - left, "height": bottom - top}
        drawing.add("rect", "", **area, rx=6, fill=fill, fill_opacity=0.07, stroke=LINK_COLOUR, stroke_width=0.6)
    for route, thickness in zip(layout.routes, layout.widths.tolist(), strict=True):
        steps = "".join("C" + " ".join(f"{x:.1f} {y:.1f}" for x, y in curve) for curve in curves(route))
        drawing.add(
            "path",
            d="M{:.1f} {:.1f}".format(*route[0]) + steps,
            fill="none",
            stroke=LINK_COLOUR,
            stroke_width=thickness,
        )
    for path, (left, top, _, _) in layout.frames:
        drawing.text(left + 7, top + 13, path[-1], font_size=11)
    for place in layout.captions().values():
        (x, y), link = layout.routes[place][0], folded.links[place]
        drawing.text(x - THICKEST, y + 12, link.shape, "end", svg.QUIET, font_size=10)
        drawing.text(x + THICKEST, y + 12, tp.format_bytes(link.nbytes), fill=svg.QUIET, font_size=10)
    for box, (left, top, _, bottom) in zip(folded.boxes, layout.rectangles.tolist(), strict=True):
        fill, middle = fill_of(folded, box) or _PLAIN_FILL, left + BOX_WIDTH / 2
        drawing.add("rect", x=left, y=top, width=BOX_WIDTH, height=bottom - top, rx=4, fill=fill, stroke=svg.QUIET)
        most = BOX_WIDTH // svg.CHARACTER_WIDTH + 1
        drawing.text(middle, top + 16, title_of(box)[:most], "middle", font_size=11)
        drawing.text(middle, top + 30, box.detail[: most + 4], "middle", font_size=10)
    return drawing
