"""A few shapes as SVG. The elements are built as a tree, so a tensor's name stays text."""

import math
import re
from collections.abc import Mapping
from xml.etree.ElementTree import Element, SubElement, tostring

from tensorplan_app.pictures.geometry import round_step

INK, QUIET, ACCENT, ALARM = "#1a1a1a", "#5c5c5c", "#0072b2", "#b3340a"
FONT_SIZE = 12
CHARACTER_WIDTH = 7  # roomy for most sans-serif faces

_NOT_IN_XML = re.compile("[^\t\n -\ud7ff\ue000-\ufffd\U00010000-\U0010ffff]")


class Drawing:
    def __init__(self, width: int, height: int, title: str, *, is_titled: bool = True) -> None:
        self._root = Element("svg", xmlns="http://www.w3.org/2000/svg", viewBox=f"0 0 {width} {height}", role="img")
        self._root.attrib |= {"width": str(width), "height": str(height), "font-size": str(FONT_SIZE)}
        self._root.set("font-family", "sans-serif")
        SubElement(self._root, "title").text = _NOT_IN_XML.sub("\ufffd", title)
        self._width, self._group = width, self._root
        self.add("rect", width=width, height=height, fill="white")
        if is_titled:
            self.text(16, 24, title, font_size=15, font_weight="bold")

    def move_origin(self, x: float, y: float) -> None:
        """Move all that is added from now on."""
        self._group = self.add("g", transform=f"translate({x:.1f} {y:.1f})")

    def legend(self, left: int, baseline: int, entries: Mapping[str, str]) -> None:
        x = left
        for meaning, colour in entries.items():
            if x > left and x + 15 + len(meaning) * CHARACTER_WIDTH > self._width:
                x, baseline = left, baseline + FONT_SIZE + 4
            self.add("rect", x=x, y=baseline - 10, width=11, height=11, fill=colour)
            self.text(x + 15, baseline, meaning, fill=QUIET)
            x += 28 + len(meaning) * CHARACTER_WIDTH

    def add(self, tag: str, tooltip: str = "", **attributes: str | float) -> Element:
        values = {name.replace("_", "-"): v if isinstance(v, str) else f"{v:.8g}" for name, v in attributes.items()}
        element = SubElement(self._group, tag, values)
        if tooltip:
            SubElement(element, "title").text = _NOT_IN_XML.sub("\ufffd", tooltip)
        return element

    def text(self, x: float, y: float, text: str, anchor: str = "start", fill: str = INK, **style: str | float) -> None:
        self.add("text", "", x=x, y=y, text_anchor=anchor, fill=fill, **style).text = _NOT_IN_XML.sub("\ufffd", text)

    def line(self, x1: float, y1: float, x2: float, y2: float, colour: str = QUIET, *, dashed: bool = False) -> None:
        self.add("line", x1=x1, y1=y1, x2=x2, y2=y2, stroke=colour, stroke_dasharray="5,3" if dashed else "none")

    def __str__(self) -> str:
        return tostring(self._root, encoding="unicode")


def ticks(low: float, high: float, most: int, *, whole: bool = False) -> list[float]:
    """Return about `most` round numbers within the range."""
    step = round_step(max((high - low) / most, 1 if whole else 0))
    return [step * count for count in range(math.ceil(low / step), math.floor(high / step) + 1)]
