"""How large a model may be. Each limit is far above what converters write."""

import math
from collections.abc import Sequence

from tensorplan.errors import InputError
from tensorplan.records import MAX_VALUE

MAX_COUNT = 1_000_000  # of tensors, and of operators, with each call of a subgraph or function written out
MAX_NESTING = 30
MAX_RANK = 64

_ELEMENT_BITS = {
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
_UNSIZED_TYPES = ("string", "resource", "variant")


def require_count(count: int, what: str) -> None:
    if count > MAX_COUNT:
        raise InputError(f"there are {count:,} {what}; the limit is {MAX_COUNT:,}.")


def dense_bytes(shape: Sequence[int], dtype: str) -> int | None:
    """None where the type has no fixed size."""
    if len(shape) > MAX_RANK:
        raise InputError(f"it has {len(shape):,} dimensions; the limit is {MAX_RANK}.")
    if min(shape, default=0) < 0:
        raise InputError(f"its shape {list(shape)} has a negative dimension.")
    if dtype in _UNSIZED_TYPES:
        return None
    if dtype not in _ELEMENT_BITS:
        raise InputError(f"its element type, {dtype}, is not known.")
    nbytes = (math.prod(shape) * _ELEMENT_BITS[dtype] + 7) // 8
    if nbytes > MAX_VALUE:
        raise InputError(f"its shape {list(shape)} needs 4 EiB or more.")
    return nbytes
