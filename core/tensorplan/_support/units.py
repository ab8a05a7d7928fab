"""The sizes of elements; and byte counts and shapes as people read and type them."""

import re
from collections.abc import Iterable
from fractions import Fraction

from tensorplan._support.errors import InputError

ELEMENT_BITS = {
    dtype: bits
    for bits, dtypes in {
        2: "int2 uint2",
        4: "int4 uint4 float4e2m1",
        6: "float6e2m3 float6e3m2",
        8: "int8 uint8 bool float8_e4m3fn float8_e5m2 float8e4m3fn float8e4m3fnuz float8e5m2 float8e5m2fnuz float8e8m0",
        16: "float16 bfloat16 int16 uint16",
        32: "float32 int32 uint32",
        64: "float64 int64 uint64 complex64",
        128: "complex128",
    }.items()
    for dtype in dtypes.split()
}
_BINARY_UNITS = ("B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB")
_UNIT_BYTES = {"": 1, "b": 1} | {
    prefix + suffix: base**power
    for power, prefix in enumerate("kmgt", start=1)
    for suffix, base in (("", 1024), ("ib", 1024), ("b", 1000))
}


class _TypedSize(int):
    """A number of bytes that remembers its unit, so that messages can echo it."""

    text: str


def format_bytes(count: int) -> str:
    """1536 gives "1.50 KiB": three or four digits, in binary units."""
    power = min(max(count.bit_length() - 1, 0) // 10, len(_BINARY_UNITS) - 1)
    value = count / 1024**power
    decimals = 0 if power == 0 or value >= 99.95 else 1 if value >= 9.995 else 2
    return f"{value:.{decimals}f} {_BINARY_UNITS[power]}"


def parse_bytes(text: str) -> int:
    """Read "4096", "256KiB", "256k" (also binary) or "1.5 MB" (decimal). Parts of a byte are dropped."""
    match = re.fullmatch(r"\s*(\d{1,20}(?:\.\d{1,20})?)\s*([a-z]*)\s*", text.lower())
    if match is None or match[2] not in _UNIT_BYTES:
        raise InputError(f"{text!r} is not a size. Write bytes, or a number and a unit: 4096, 256KiB, 1.5MB.")
    size, unit = _TypedSize(Fraction(match[1]) * _UNIT_BYTES[match[2]]), match[2]
    name = f"{unit[:1].upper()}iB" if unit[1:] != "b" else "kB" if unit == "kb" else unit.upper()
    size.text = f"{match[1]} {name}" if _UNIT_BYTES[unit] > 1 else counted(size, "byte")
    return size


def given_bytes(size: int | str | None) -> int | None:
    """Return an argument that may be a number or text."""
    return (
        parse_bytes(size)
        if isinstance(size, str)
        else int(size)
        if isinstance(size, float) and size.is_integer()
        else size
    )


def exact_bytes(count: int) -> str:
    """Give the exact count beside the rounded one, for messages in which two rounded figures could look equal."""
    exact = counted(count, "byte")
    return exact if count < 1024 else f"{exact} ({format_bytes(count)})"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def shape_text(shape: Iterable[int | str]) -> str:
    return "×".join(map(str, shape)) or "scalar"


def parse_shape(text: str) -> tuple[int, ...]:
    """Read "1x3x640x640", "1×3×640×640", "[1, 3, 640, 640]" or "scalar"."""
    inner = text.strip().lower().strip("[]()").strip().removesuffix(",")
    if inner == "scalar" or text.strip() in ("[]", "()"):
        return ()
    parts = [part.strip() for part in re.split("[x×,*]", inner)]
    if not all(re.fullmatch("[0-9]{1,18}", part) for part in parts):
        raise InputError(f"{text!r} is not a shape. Write whole numbers with x between them: 1x3x640x640.")
    return tuple(map(int, parts))
