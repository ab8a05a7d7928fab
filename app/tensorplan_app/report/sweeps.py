"""A sweep's arguments as people type them, and its result in words."""

import re
from collections.abc import Sequence

import numpy as np

import tensorplan as tp
from tensorplan_app.report import wording
from tensorplan_app.report.tables import Column, Table, bytes_column

Place = str | tuple[str, int]

_IMAGE_RANK = 4
_NONE_FITS = {
    "unknown": "Could not tell whether any of these values fits.",
    "does-not-fit": "None of these values fits.",
    "cannot-run": "The model cannot run at any of these values.",
}


def parse_place(text: str) -> Place:
    match = re.fullmatch(r"(.+):(-?\d{1,2})", text)
    return (match[1], int(match[2])) if match else text


def parse_values(text: str) -> Sequence[int]:
    """Read a list or a range of values. Both ends of a range are included."""
    text = "".join(text.split())
    if re.fullmatch(r"\d{1,9}(,\d{1,9})*", text):
        return list(map(int, text.split(",")))
    if match := re.fullmatch(r"(\d{1,9}):(\d{1,9})(?::([1-9]\d{0,8}))?", text):
        return range(int(match[1]), int(match[2]) + 1, int(match[3] or 1))
    raise tp.InputError(f"{text!r} is not a range. Write FIRST:LAST, FIRST:LAST:STEP, or numbers with commas.")


def choices(problem: tp.Problem, is_onnx: bool) -> dict[str, tuple[Sequence[Place], int]]:
    """Return what a user is likely to sweep, each with its present value.

    LiteRT resizes any axis, and ONNX the open ones.
    """
    found: dict[str, tuple[Sequence[Place], int]] = {}
    for model_input in problem.inputs:
        shape = model_input.example
        is_free = [isinstance(size, str) or not is_onnx for size in model_input.dimensions]
        height, width = (2, 3) if is_onnx else (1, 2)
        if len(is_free) == _IMAGE_RANK and is_free[height] and is_free[width]:
            found[f"Height and width of {model_input.name}"] = (
                [(model_input.name, height), (model_input.name, width)],
                shape[height],
            )
        for axis, size in enumerate(model_input.dimensions):
            if isinstance(size, str) and size not in ("?", "..."):
                found.setdefault(size, ([size], shape[axis]))
            elif is_free[axis] and size != "...":
                found[f"Axis {axis} of {model_input.name}"] = [(model_input.name, axis)], shape[axis]
    return found


def is_judged(result: tp.Sweep) -> bool:
    return any(point.verdict and not point.reason for point in result.points)


def verdict(result: tp.Sweep) -> str | None:
    """Return the most hopeful of the points' verdicts, unless the largest value that fits could not be found."""
    found = {point.verdict for point in result.points}
    if "fits" in found and result.largest is None:
        return "unknown"
    return next((answer for answer in ("fits", "unknown", "does-not-fit", "cannot-run") if answer in found), None)


def conclusion(result: tp.Sweep) -> str:
    fitting = [point.value for point in result.points if point.fits]
    unplanned = [point for point in result.points if point.reason and point.verdict == "unknown"]
    if fitting and result.largest is None:
        reason = next(point.reason for point in unplanned if point.value > fitting[-1])
        return f"Could not tell the largest value that fits. It is {fitting[-1]:,} or more. {reason}"
    if result.problem is None and unplanned:
        return f"Could not plan any of these values. {unplanned[0].reason}"
    if result.problem is None:
        return f"The model is valid at none of these values: {result.points[0].reason}"
    if not is_judged(result):
        return "With a budget or a device, the largest value that fits is found too."
    if result.largest is None:
        return _NONE_FITS[verdict(result) or "does-not-fit"]
    valid = [point for point in result.points if not point.reason]
    if all(point.fits for point in result.points):
        return f"All of these values fit, up to {result.largest:,}."
    if all(point.fits for point in valid):
        tried = f"{len(valid):,} of the {len(result.points):,} values tried"
        return f"The model is valid at only {tried}. Those fit, up to {result.largest:,}."
    is_open = any(point.verdict == "unknown" for point in result.points if point.value > result.largest)
    return f"The largest value that {'is known to fit' if is_open else 'fits'} is {result.largest:,}."


def weights_remark(result: tp.Sweep) -> str:
    left_out = [part for part in (result.problem.beside if result.problem else ()) if part.weights and not part.held]
    return "".join(f" The weights, {tp.format_bytes(part.nbytes or 0)}, are not counted." for part in left_out)


def table(points: Sequence[tp.SweepPoint]) -> Table:
    words = [point.reason or wording.VERDICTS.get(point.verdict or "", "").lower() for point in points]
    columns = [Column("Value", np.array([point.value for point in points]))]
    columns.append(bytes_column("Best plan", [point.total for point in points]))
    if any(point.runtime_total is not None for point in points):
        columns.append(bytes_column("Stock runtime", [point.runtime_total for point in points]))
    columns.append(bytes_column("Needed", [point.needed for point in points]))
    return Table("Sweep", [*columns, Column("", words)])


def series(points: Sequence[tp.SweepPoint]) -> dict[str, list[tuple[int, int]]]:
    """Return the curves to plot, as values and bytes."""
    ordered = sorted(points, key=lambda point: point.value)
    best = [(point.value, point.total) for point in ordered if point.total is not None]
    stock = [(point.value, point.runtime_total) for point in ordered if point.runtime_total is not None]
    return {name: curve for name, curve in (("Best plan", best), ("Stock runtime", stock)) if curve}
