"""One arena of one method: its buffers, their alignment, and the bytes at its end that no tensor has."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from tensorplan._support.errors import naming_tensors
from tensorplan._support.integers import round_up
from tensorplan._support.units import ELEMENT_BITS
from tensorplan.formats.pte.graph import TracedMethod
from tensorplan.formats.pte.program import XNNPACK, Kind, TensorValue
from tensorplan.problem.records import UNPINNED, Records
from tensorplan.problem.takeovers import NO_SOURCE, chained
from tensorplan.targets.executorch.shared_state import SharedState

PIECE = -1  # in place of a buffer: bytes that hold a cond's result, whichever branch has run
_USUAL_ALIGNMENT = 16
_MOST_GUESSED_ALIGNMENT, _MOST_ALIGNMENT = 256, 1 << 16
_XNNPACK_SPARE = 64  # its kernels read past a tensor's end
_MOST_SPARE = 4096  # that another delegate is taken to have asked for


@dataclass(frozen=True)
class Row:
    """A record that is not yet joined to those whose bytes it takes."""

    buffer: int  # or PIECE
    name: str
    nbytes: int
    first: int
    last: int
    offset: int  # in the file's plan


@dataclass(frozen=True)
class Arena:
    traced: TracedMethod
    number: int
    name: str  # of its pool
    shared: SharedState

    @property
    def size(self) -> int:
        """As the file has it."""
        arenas = self.traced.method.arenas
        return arenas[self.number] if self.number < len(arenas) else 0

    @property
    def is_fixed(self) -> bool:
        return (self.traced.number, self.number) in self.shared.fixed

    @cached_property
    def tensors(self) -> Mapping[int, TensorValue]:
        tensors = self.traced.method.tensors.items()
        return {value: tensor for value, tensor in tensors if tensor.address and tensor.address.arena == self.number}

    @cached_property
    def offsets(self) -> Mapping[int, int]:
        """By value, as the file has them."""
        return {value: tensor.address.offset for value, tensor in self.tensors.items() if tensor.address}

    @cached_property
    def buffers(self) -> Sequence[int]:
        """Those that need bytes of their own."""
        flow = self.traced.flow
        owners = (value for value in self.tensors if flow.owners.get(value) == value and value not in flow.pointers)
        return [buffer for buffer in owners if self.tensors[buffer].nbytes]

    @cached_property
    def hosts(self) -> Mapping[int, int]:
        """For the other values, the buffer that each lies on. The rest are never used, and may lie anywhere."""
        flow, own = self.traced.flow, set(self.buffers)
        pointed: dict[int | None, int] = {}
        for _, source, target in flow.moves:
            if (buffer := pointed.get(source, source)) in own:
                pointed.setdefault(target, buffer)
        owners = {value: flow.owners.get(value) for value in self.tensors if value not in own}
        hosts = {value: pointed.get(owner, owner) for value, owner in owners.items()}
        return {value: host for value, host in hosts.items() if host in own and host is not None}

    @cached_property
    def sizes(self) -> Mapping[int, int]:
        """By buffer. The runtime wants even an allocation that it never touches to lie inside the arena."""
        sizes = {buffer: self.tensors[buffer].nbytes for buffer in self.buffers}
        for value, host in self.hosts.items():
            sizes[host] = max(sizes[host], self.tensors[value].nbytes)
        return {buffer: round_up(nbytes, self.unit) for buffer, nbytes in sizes.items()}

    @cached_property
    def _xnnpack_spare(self) -> int:
        return _XNNPACK_SPARE * any(each.name == XNNPACK for each in self.traced.method.instructions)

    @cached_property
    def _common_alignment(self) -> int:
        return math.gcd(_MOST_ALIGNMENT, max(self.size - self._xnnpack_spare, 0), *self.offsets.values())

    @cached_property
    def unit(self) -> int:
        """What the exporter has rounded sizes to: the least that best explains where its tensors begin."""
        starts = np.unique([*self.offsets.values(), self.size - self._xnnpack_spare])
        ends = np.array([self.offsets[value] + tensor.nbytes for value, tensor in self.tensors.items()], np.int64)
        least = min(_USUAL_ALIGNMENT, self._common_alignment)
        units = [least << doublings for doublings in range((self._common_alignment // least).bit_length())]
        return max(units, key=lambda unit: int(np.isin(starts, round_up(ends, unit)).sum()))

    @cached_property
    def alignment(self) -> int:
        """An alignment that was asked for may have left no gap, so one that all offsets have is kept as well."""
        return self.unit if self.unit > _USUAL_ALIGNMENT else min(self._common_alignment, _MOST_GUESSED_ALIGNMENT)

    @cached_property
    def spare(self) -> int:
        """The bytes that must follow the highest tensor."""
        ends = (self.offsets[value] + round_up(tensor.nbytes, self.unit) for value, tensor in self.tensors.items())
        unused = max(self.size - max(ends, default=0), 0)
        if self.is_fixed or not self.buffers:
            return unused if self.buffers else self.size
        has_delegate = any(each.kind is Kind.DELEGATE for each in self.traced.method.instructions)
        return max(self._xnnpack_spare, unused if has_delegate and unused <= _MOST_SPARE else 0)

    def size_for(self, planned_bytes: int) -> int:
        if self.is_fixed:
            return max(self.size, planned_bytes)
        unused = (tensor.nbytes for value, tensor in self.tensors.items() if value not in self.hosts)
        return max(planned_bytes + self.spare, max(unused, default=0))

    def records(self, rows: Sequence[Row], taken: Mapping[int, int]) -> Records:
        """`taken` has by buffer the one whose bytes it takes."""
        places, names = {row.buffer: place for place, row in enumerate(rows)}, [row.name for row in rows]
        elements = (
            1 if row.buffer == PIECE else ELEMENT_BITS.get(self.tensors[row.buffer].dtype, 8) // 8 for row in rows
        )
        pins = [self.shared.pins.get((self.traced.number, row.buffer), UNPINNED) for row in rows]
        sources = [places[taken[row.buffer]] if row.buffer in taken else NO_SOURCE for row in rows]
        with naming_tensors(names):
            records = Records(
                [row.nbytes for row in rows],
                [row.first for row in rows],
                [row.last for row in rows],
                names=names,
                alignment=[max(self.alignment, nbytes) for nbytes in elements],
                pinned=pins,
            )
            return chained(records, np.array(sources, np.int64))
