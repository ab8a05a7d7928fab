"""Tensor usage records: how big each tensor is, and from which task to which it must stay intact."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from enum import StrEnum
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from tensorplan._support.errors import InputError, RecordError
from tensorplan._support.integers import MAX_VALUE, Ints, distinct_values, first_true, round_up
from tensorplan.problem.layout import ELEMENT_BYTES, FLOAT_OF_PRECISION, PIXEL_CHANNELS, Layout, StorageType

MAX_RECORDS = 10_000_000
UNPINNED = -1
DEFAULT_PRECISION = "fp32"


class SizeKind(StrEnum):
    """What a record's size is."""

    BYTES = "bytes"
    EXTENT_2D = "2d"
    EXTENT_3D = "3d"
    BHWC = "bhwc"


# The parts of a size, as record files name them.
SIZE_COLUMNS = {
    SizeKind.BYTES: ("size",),
    SizeKind.EXTENT_2D: ("x", "y"),
    SizeKind.EXTENT_3D: ("x", "y", "z"),
    SizeKind.BHWC: ("b", "h", "w", "c"),
}


class Chains(NamedTuple):
    """A file's rows, where some take over another's bytes. Each chain of those is one record."""

    rows: "Records"
    sources: Ints  # for each row, the one whose bytes it takes over, or -1
    owners: Ints  # for each row, its record


@dataclass(frozen=True, init=False, eq=False, repr=False)
class Records:
    """Records in any order, as read-only arrays. A record's index is its place here, and in every plan.

    Args:
        sizes: shape (n,) for bytes, (n, 2) or (n, 3) for texture extents, (n, 4) for BHWC.
        first: the first task that uses each tensor.
        last: the last one, inclusive.
        names: what messages and files call each record; by default its index.
        alignment: what offsets must be a multiple of; one number, or one for each record.
        pinned: the offset that each record must get, or -1 to leave it free.
        overlaps: rows of (output, input, distance). The input dies at the task where the output is born,
            and the two may share bytes if the output starts at least `distance` below the input.
        dependents: for each record, those computed directly from it. Plans then stay valid when
            independent operators run in parallel.
        precision: "fp32" or "fp16", which turns extents and BHWC shapes into bytes.
        layouts: how each record lies on a GPU, for `verify` and the limits. Their pixel counts, not `precision`.
        chains: from a file in which rows take over another's bytes, so that exports can list every row. Its type is
            not public, and may change.
    """

    sizes: Ints
    first: Ints
    last: Ints
    names: tuple[str, ...] | None
    alignment: Ints
    pinned: Ints
    overlaps: Ints
    dependents: tuple[tuple[int, ...], ...] | None
    precision: str
    layouts: tuple[Layout, ...] | None
    chains: Chains | None

    def __init__(
        self,
        sizes: ArrayLike,
        first: ArrayLike,
        last: ArrayLike,
        *,
        names: Sequence[str] | None = None,
        alignment: ArrayLike = 1,
        pinned: ArrayLike | None = None,
        overlaps: ArrayLike | None = None,
        dependents: Sequence[Sequence[int]] | None = None,
        precision: str = DEFAULT_PRECISION,
        layouts: Sequence[Layout] | None = None,
        chains: Chains | None = None,
    ) -> None:
        sizes = whole_numbers(sizes, "sizes")
        if sizes.ndim == 0 or sizes.shape[1:] not in ((), (2,), (3,), (4,)):
            raise InputError(f"sizes must have shape (n,), (n, 2), (n, 3) or (n, 4), not {sizes.shape}.")
        count = len(sizes)
        vars(self).update(
            sizes=sizes,
            first=one_each(first, "first", count),
            last=one_each(last, "last", count),
            names=None if names is None else tuple(map(str, names)),
            alignment=_one_or_each(alignment, "alignment", count),
            pinned=_one_or_each(UNPINNED if pinned is None else pinned, "pinned", count),
            overlaps=_overlap_rows(() if overlaps is None else overlaps),
            dependents=None if dependents is None else tuple(map(tuple, dependents)),
            precision=precision,
            layouts=None if layouts is None else tuple(layouts),
            chains=chains,
        )
        _validate_arguments(self)
        _validate_values(self)
        _validate_overlaps(self)
        _validate_layouts(self)

    def __len__(self) -> int:
        return len(self.sizes)

    def __repr__(self) -> str:
        return f"<Records: {len(self):,} of kind {self.kind}>"

    @property
    def kind(self) -> SizeKind:
        parts = math.prod(self.sizes.shape[1:])
        return next(kind for kind, columns in SIZE_COLUMNS.items() if len(columns) == parts)

    @cached_property
    def nbytes(self) -> Ints:
        """Each record's bytes. Unless `layouts` differ, a pixel has four channels, and BHWC has whole pixels."""
        return read_only(size_in_bytes(self.sizes, self))

    @cached_property
    def naive_total(self) -> int:
        """The bytes needed with no sharing, each record padded to the alignment."""
        return int(round_up(self.nbytes, block_alignment(self)).sum())

    def name(self, index: int) -> str:
        return str(index) if self.names is None else self.names[index]


def size_in_bytes(sizes: NDArray[Any], records: Records) -> NDArray[Any]:
    """Return the bytes of sizes of the records' kind. The array keeps its type, so floats can reveal an overflow."""
    if sizes.ndim == 1:
        return sizes
    layout = records.layouts[0] if records.layouts else None
    if records.kind is not SizeKind.BHWC:
        elements = sizes.prod(axis=1) * (layout.channels if layout else PIXEL_CHANNELS)
    elif layout and layout.storage is StorageType.SINGLE_TEXTURE_2D:
        elements = sizes.prod(axis=1)
    else:
        elements = sizes[:, :-1].prod(axis=1) * round_up(sizes[:, -1], PIXEL_CHANNELS)
    return np.asarray(elements * ELEMENT_BYTES[layout.element if layout else FLOAT_OF_PRECISION[records.precision]])


def aligned(records: Records, alignment: int) -> Records:
    """Return the same records, with every offset also a multiple of `alignment`."""
    if not isinstance(alignment, int | np.integer) or not 1 <= alignment <= MAX_VALUE:
        raise InputError(f"The alignment must be a whole number from 1 to {MAX_VALUE:,}, not {alignment!r}.")
    if not (records.alignment % alignment).any():
        return records
    distinct, which = np.unique(records.alignment, return_inverse=True)
    combined = whole_numbers([math.lcm(own, alignment) for own in distinct.tolist()], "alignment")
    return replace(records, alignment=combined[which])


def block_alignment(records: Records) -> int:
    """Return the least alignment that suits every record, and so any shared object."""
    return math.lcm(*distinct_values(records.alignment))


def padding_unit(records: Records) -> int:
    """Return the number that all offsets are multiples of. Rounding sizes up to it loses nothing, except at the top."""
    return int(np.gcd.reduce(records.alignment)) or 1


def read_only(array: Ints) -> Ints:
    array.flags.writeable = False
    return array


def whole_numbers(values: ArrayLike, what: str) -> Ints:
    """Return a read-only copy in 64 bits. Nothing is rounded or wrapped."""
    complaint = f"{what} must be whole numbers within 64 bits, in rows of equal length."
    try:
        given = np.asarray(values)
        with np.errstate(invalid="ignore"):
            whole = given.astype(np.int64, order="C")
    except (ValueError, TypeError, OverflowError) as error:
        raise InputError(complaint) from error
    if given.dtype.kind not in "iufO" or not np.array_equal(whole, given):
        raise InputError(complaint)
    return read_only(whole)


def one_each(values: ArrayLike, what: str, count: int) -> Ints:
    array = whole_numbers(values, what)
    if array.shape != (count,):
        raise InputError(f"{what} must hold one number for each of the {count} records, not {array.shape}.")
    return array


def require_range(values: Ints, what: str, lowest: int, highest: int = MAX_VALUE) -> None:
    """Raise for the first record that has a value outside the range."""
    if len(places := np.argwhere((values < lowest) | (values > highest))):
        value = values[tuple(places[0])]
        limit = f"at least {lowest}" if value < lowest else f"at most {highest:,}"
        raise RecordError(int(places[0, 0]), f"the {what} is {value}, but must be {limit}.")


def require_precision(precision: str) -> None:
    if precision not in FLOAT_OF_PRECISION:
        raise InputError(f"The precision is {' or '.join(FLOAT_OF_PRECISION)}, not {precision!r}.")


def _one_or_each(values: ArrayLike, what: str, count: int) -> Ints:
    array = whole_numbers(values, what)
    return np.broadcast_to(array, count) if array.ndim == 0 else one_each(array, what, count)


def _overlap_rows(values: ArrayLike) -> Ints:
    rows = whole_numbers(values, "overlaps")
    if rows.size and rows.shape[1:] != (3,):
        raise InputError("overlaps must be rows of (output, input, distance).")
    return rows.reshape(-1, 3)


def _validate_arguments(records: Records) -> None:
    count = len(records)
    if count > MAX_RECORDS:
        raise InputError(f"There are {count:,} records; the limit is {MAX_RECORDS:,}.")
    require_precision(records.precision)
    has_pins = (records.pinned != UNPINNED).any()
    if records.kind is not SizeKind.BYTES and (has_pins or len(records.overlaps) or records.dependents):
        raise InputError(f"Pins, overlaps and dependents need sizes in bytes, not {records.kind} sizes.")
    for what, entries in (("names", records.names), ("dependents", records.dependents), ("layouts", records.layouts)):
        if entries is not None and len(entries) != count:
            raise InputError(f"{what} must hold one entry for each of the {count} records.")
    for index, dependents in enumerate(records.dependents or ()):
        if not all(dependent in range(count) for dependent in dependents):
            raise RecordError(index, f"its dependents {dependents} are not all indices of records.")


def _validate_values(records: Records) -> None:
    require_range(records.sizes, "size", 0)
    require_range(records.first, "first task", 0)
    if (index := first_true(records.last < records.first)) is not None:
        first, last = records.first[index], records.last[index]
        raise RecordError(index, f"the lifetime runs backwards, from task {first} to task {last}.")
    require_range(records.last, "last task", 0)
    require_range(records.alignment, "alignment", 1)
    require_range(records.pinned, "pinned offset", UNPINNED)
    padding = min(block_alignment(records) - 1, MAX_VALUE)
    running_total = np.cumsum(size_in_bytes(records.sizes.astype(float), records) + padding)
    if (index := first_true(running_total >= MAX_VALUE)) is not None:
        raise RecordError(index, "the sizes up to here, aligned, add up to 4 EiB or more. Check their unit.")


def _validate_overlaps(records: Records) -> None:
    indices = range(len(records))
    for output, source, distance in records.overlaps.tolist():
        if output not in indices or source not in indices or output == source or distance < 0:
            raise InputError(f"The overlap {output, source, distance} needs two records and a distance >= 0.")
        if records.first[output] != records.last[source]:
            raise RecordError(output, f"it may overlap record {source} only if it is born where that dies.")


def _validate_layouts(records: Records) -> None:
    for index, layout in enumerate(records.layouts or ()):
        if layout.nbytes != records.nbytes[index]:
            raise RecordError(index, f"it has {records.nbytes[index]:,} bytes, which is not a {layout}.")
        if records.kind is SizeKind.BYTES and not layout.in_buffer:
            raise RecordError(index, f"a {layout} is a texture, whose size must be an extent and not bytes.")
    pixel_kinds = {(layout.storage, layout.element, layout.in_buffer) for layout in records.layouts or ()}
    if records.kind is not SizeKind.BYTES and len(pixel_kinds) > 1:
        raise InputError("Textures can share objects only if they have one storage type and one element type.")
