"""What a session's arena takes from malloc. Upstream: BFCArena in core/framework/bfc_arena.cc."""

from collections.abc import Sequence
from dataclasses import dataclass
from heapq import heappop, heappush

from tensorplan._support.integers import round_up
from tensorplan.targets.onnxruntime.planner import Buffer

_GRANULE = 256
_FIRST_REGION, _LARGEST_DOUBLING = 1 << 20, 1 << 30
_MOST_WASTE = 128 << 20  # in a chunk that is not split
_BYTES_PER_INDEX_BYTE = 32


@dataclass(eq=False)
class _Chunk:
    nbytes: int
    before: "_Chunk | None" = None
    after: "_Chunk | None" = None


class Regions:
    """Regions are never given back, and never merge."""

    def __init__(self, *, doubles: bool) -> None:
        self._doubles, self._next_size, self._total = doubles, _FIRST_REGION, 0
        self._free: list[_Chunk] = []

    @property
    def nbytes(self) -> int:
        return self._total + self._total // _BYTES_PER_INDEX_BYTE

    def run(self, buffers: Sequence[Buffer]) -> None:
        """Allocate the buffers, which are in the order of their births, and free each after its last task."""
        alive: list[tuple[int, int, _Chunk]] = []
        for number, (nbytes, first, last) in enumerate(buffers):
            while alive and alive[0][0] < first:
                self._release(heappop(alive)[2])
            heappush(alive, (last, number, self._allocate(round_up(nbytes, _GRANULE))))
        for _, _, chunk in alive:
            self._release(chunk)

    def _allocate(self, nbytes: int) -> _Chunk:
        fitting = (chunk for chunk in self._free if chunk.nbytes >= nbytes)
        chunk = min(fitting, key=lambda chunk: chunk.nbytes, default=None) or self._extend(nbytes)
        self._free.remove(chunk)
        if chunk.nbytes >= 2 * nbytes or chunk.nbytes - nbytes >= _MOST_WASTE:
            rest = _Chunk(chunk.nbytes - nbytes, chunk, chunk.after)
            if chunk.after is not None:
                chunk.after.before = rest
            chunk.nbytes, chunk.after = nbytes, rest
            self._free.append(rest)
        return chunk

    def _extend(self, nbytes: int) -> _Chunk:
        if self._doubles:
            size = self._next_size
            while size < nbytes:
                size *= 2
            nbytes, self._next_size = size, size if size > self._next_size else min(2 * size, _LARGEST_DOUBLING)
        self._total += nbytes
        self._free.append(_Chunk(nbytes))
        return self._free[-1]

    def _release(self, chunk: _Chunk) -> None:
        self._free.append(chunk)
        for left, right in ((chunk, chunk.after), (chunk.before, chunk)):
            if left is not None and right is not None and left in self._free and right in self._free:
                left.nbytes, left.after = left.nbytes + right.nbytes, right.after
                if right.after is not None:
                    right.after.before = left
                self._free.remove(right)
