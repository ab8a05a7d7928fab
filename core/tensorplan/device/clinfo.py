"""Read the devices in the output of clinfo, plain, with --raw, or from AMD's program of that name."""

import re
from collections.abc import Iterator
from dataclasses import replace
from math import isclose
from typing import Any

from tensorplan._support.errors import InputError
from tensorplan._support.units import parse_bytes
from tensorplan.device import queries
from tensorplan.device.agent.protocol import NUMBERS, TEXTS
from tensorplan.problem.device import Device

_ADVICE = "Save the whole output of `clinfo` or `clinfo --raw`."
_LONGEST_LINE = 20_000  # that is mended

# The queries that each line of the plain listing answers, and their unit.
_LABELS = {
    "platform name": ("PLATFORM_NAME",),
    "device name": ("NAME",),
    "device vendor": ("VENDOR",),
    "device type": ("TYPE",),
    "driver version": ("DRIVER_VERSION",),
    "device opencl c version": ("OPENCL_C_VERSION",),
    "device extensions": ("EXTENSIONS",),
    "max compute units": ("MAX_COMPUTE_UNITS",),
    "global memory size": ("GLOBAL_MEM_SIZE",),
    "max memory allocation": ("MAX_MEM_ALLOC_SIZE",),
    "unified memory for host and device": ("HOST_UNIFIED_MEMORY",),
    "alignment of base address": ("MEM_BASE_ADDR_ALIGN",),
    "image support": ("IMAGE_SUPPORT",),
    "max size for 1d images from buffer": ("IMAGE_MAX_BUFFER_SIZE",),
    "max 1d or 2d image array size": ("IMAGE_MAX_ARRAY_SIZE",),
    "base address alignment for 2d image buffers": ("IMAGE_BASE_ADDRESS_ALIGNMENT",),
    "pitch alignment for 2d image buffers": ("IMAGE_PITCH_ALIGNMENT",),
    "max 2d image size": ("IMAGE2D_MAX_WIDTH", "IMAGE2D_MAX_HEIGHT"),
    "max 3d image size": ("IMAGE3D_MAX_WIDTH", "IMAGE3D_MAX_HEIGHT", "IMAGE3D_MAX_DEPTH"),
}
# AMD's program of the same name has its own words, always with a colon.
_AMD_LABELS = {
    "name:": ("NAME",),
    "vendor:": ("VENDOR",),
    "extensions:": ("EXTENSIONS",),
    "alignment (bits) of base address:": ("MEM_BASE_ADDR_ALIGN",),
    **{
        f"max image {rank}d {axis}:": (f"IMAGE{rank}D_MAX_{axis.upper()}",)
        for rank in (2, 3)
        for axis in ("width", "height", "depth")[:rank]
    },
}
_RAW_LABELS = {
    f"cl_{'' if query in ('DRIVER_VERSION', 'PLATFORM_NAME') else 'device_'}{query.lower()}": (query,)
    for query in (*TEXTS, *NUMBERS, "IMAGE_SUPPORT")
}
_QUERIES = _LABELS | _RAW_LABELS | _AMD_LABELS
_ANY_LABEL = "|".join(map(re.escape, _QUERIES))
# Pasting may shrink the gap after a label to one space, so longer labels that begin alike are ruled out by name.
_LINE = re.compile(rf"(?:\[[^]]*\] ?)?({_ANY_LABEL}):? (?!id\b|with version\b|\(\w+\) )(.+)", re.IGNORECASE)
_LOST_BREAK = re.compile(rf"\s\s(?=(?:{_ANY_LABEL}):?\s)", re.IGNORECASE)
_COLOUR_CODE = re.compile(r"\x1b\[[\d;]*[mK]")
_HEADING = re.compile(r"Number of (platforms|devices)|NULL platform|ICD loader|[\[`$#]|\S+@\S+", re.IGNORECASE)
_NUMBERS = re.compile(r"\d{1,18}(?:x\d{1,18})*(?![\d.,x])(?! ?[KMGT]i?B)", re.IGNORECASE)
_ROUNDED = re.compile(r"(\d+) ?\(([\d.]+) ?([KMGT])iB\)")
_TRUTH = {"yes": "1", "cl_true": "1", "no": "0", "cl_false": "0"}
# What OpenCL 1.2 promises, for a listing that has no such lines.
_LEAST = {"IMAGE_MAX_BUFFER_SIZE": ("image_buffer_max", 65536), "IMAGE_MAX_ARRAY_SIZE": ("image_array_max", 2048)}


def parse_clinfo(text: str, source: str) -> list[Device]:
    listings: list[dict[str, Any]] = []
    platform = ""
    for number, line in _mended_lines(text):
        if not (match := _LINE.fullmatch(line)):
            continue
        label = match[1].lower()
        answers = _answers(_QUERIES[label], match[2], f"line {number}: {match[1]}")
        if "PLATFORM_NAME" in answers:
            platform = answers["PLATFORM_NAME"]
            continue
        # A device begins with its name or, in AMD's layout, with its type.
        if (opening := answers.keys() & {"NAME", "TYPE"}) and (not listings or opening & listings[-1].keys()):
            listings.append({"PLATFORM_NAME": platform, "LINE": number})
        if listings:
            listings[-1] = answers | listings[-1] | ({"IS_AMD": True} if label in _AMD_LABELS else {})
    # The listing's last part names devices again, with nothing else.
    listings = [listing for listing in listings if listing.keys() - {"NAME", "PLATFORM_NAME", "LINE"}]
    if not listings:
        raise InputError(f"this is neither a device profile nor a listing of devices. {_ADVICE}")
    return [_device(answers, source) for answers in listings]


def _mended_lines(text: str) -> Iterator[tuple[int, str]]:
    """Yield each line with its number, after undoing what terminals and forums do: colouring, wrapping and joining."""
    lines: list[tuple[int, str]] = []
    for number, line in enumerate(_COLOUR_CODE.sub("", text).splitlines(), start=1):
        if lines and _goes_on(lines[-1][1], line):
            lines[-1] = lines[-1][0], lines[-1][1] + line
        else:
            lines.append((number, line))
    for number, line in lines:
        yield from ((number, " ".join(part.split())) for part in _LOST_BREAK.split(line))


def _goes_on(earlier: str, line: str) -> bool:
    if len(earlier) > _LONGEST_LINE or not line.strip() or _LINE.fullmatch(" ".join(line.split())):
        return False
    if not (match := _LINE.fullmatch(" ".join(earlier.split()))):
        return False
    if _QUERIES[match[1].lower()] == ("EXTENSIONS",):
        return re.fullmatch(r"\s*\w*(\s+cl\w*)*\s*", line) is not None and not _HEADING.match(line)
    return earlier.startswith("  ") and not line.startswith(("  ", "\t")) and not _HEADING.match(line)


def _answers(names: tuple[str, ...], value: str, place: str) -> dict[str, Any]:
    if names == ("EXTENSIONS",):  # a wrapped line may have lost a space, or gained one
        return {"EXTENSIONS": re.sub("(?=cl(es)?_)", " ", value.replace(" ", ""))}
    if names[0] in TEXTS:
        return {names[0]: value}
    if value.startswith("<") or value.lower() == "(n/a)":  # the driver refused the query
        return dict.fromkeys(names, 0) if names[0].startswith("IMAGE") else {}
    match = _NUMBERS.match(_TRUTH.get(value.lower().split()[0], value))
    if match is None or match[0].lower().count("x") != len(names) - 1 or _contradicts_itself(value):
        raise InputError(f"{place} is {value[:40]!r}, which is not how clinfo writes it. {_ADVICE}")
    return dict(zip(names, map(int, match[0].lower().split("x")), strict=True))


def _contradicts_itself(value: str) -> bool:
    """clinfo gives a size in bytes and then rounded, which shows a lost digit."""
    match = _ROUNDED.match(value)
    return match is not None and not isclose(int(match[1]), parse_bytes(f"{match[2]} {match[3]}iB"), rel_tol=0.01)


def _device(answers: dict[str, Any], source: str) -> Device:
    """Make a device of a complete listing. Extensions come last, so a listing that has them was not cut short."""
    needed = [*queries.REQUIRED, "TYPE", "EXTENSIONS"]
    if answers.get("IMAGE_SUPPORT"):
        needed += ("IMAGE2D_MAX_WIDTH", "IMAGE2D_MAX_HEIGHT", "IMAGE3D_MAX_WIDTH")
        if "cl_khr_image2d_from_buffer" in answers.get("EXTENSIONS", "") and "IS_AMD" not in answers:
            needed += ("IMAGE_PITCH_ALIGNMENT", "IMAGE_BASE_ADDRESS_ALIGNMENT")
    for query in (query for query in needed if query not in answers):
        label = next(label for label, names in _LABELS.items() if query in names)
        name = repr(answers["NAME"]) if "NAME" in answers else "a device"
        raise InputError(f"line {answers['LINE']}: the listing of {name} has no line for {label!r}. {_ADVICE}")
    device = queries.describe(answers, source=source)
    has_all_images = any(device.image2d_max) and device.opencl_version >= (1, 2)
    least: dict[str, Any] = dict(each for query, each in _LEAST.items() if has_all_images and query not in answers)
    return replace(device, **least, assumed=("image_channels", *least))
