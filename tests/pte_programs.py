"""Small ExecuTorch programs, laid out as the exporter does it. By default no two tensors share bytes."""

import math
import struct
from contextlib import contextmanager

import flatbuffers
import numpy as np
import pytest

from tensorplan.runtimes.executorch import Executorch

needs_executorch = pytest.mark.skipif(not Executorch.is_installed(), reason="needs the executorch package")

DTYPES = {"int64": 4, "float32": 6, "bool": 11}
KERNEL, DELEGATE, MOVE, JUMP = 1, 2, 3, 4
_SCALARS = {"B": "Uint8", "b": "Int8", "h": "Int16", "i": "Int32", "I": "Uint32", "q": "Int64", "Q": "Uint64"}
_SCALARS |= {"d": "Float64", "?": "Bool"}


def serialised(root, identifier):
    """A table is a dict by field. It holds tables, lists of them, arrays, text, or pairs of a code and a number."""
    builder = flatbuffers.Builder()

    def built(item):
        if isinstance(item, str):
            return builder.CreateString(item)
        if isinstance(item, np.ndarray):
            builder.Prep(16, item.nbytes)
            return builder.CreateNumpyVector(item)
        if isinstance(item, list):
            tables = list(map(built, item))
            builder.StartVector(4, len(tables), 4)
            for table in reversed(tables):
                builder.PrependUOffsetTRelative(table)
            return builder.EndVector()
        children = {field: built(value) for field, value in item.items() if not isinstance(value, tuple)}
        builder.StartObject(max(item, default=-1) + 1)
        for field, value in item.items():
            if field in children:
                builder.PrependUOffsetTRelativeSlot(field, children[field], 0)
            else:
                getattr(builder, f"Prepend{_SCALARS[value[0]]}Slot")(field, value[1], 0)
        return builder.EndObject()

    builder.Finish(built(root), identifier)
    return bytes(builder.Output())


def ints(values, dtype=np.int32):
    return np.array(values, dtype)


def padded(data, alignment):
    return data + bytes(-len(data) % alignment)


class Method:
    """Values go by their indices. `at` gives a tensor an offset of the caller's choice."""

    def __init__(self, name="forward", alignment=16):
        self.name, self.alignment = name, alignment
        self.values, self.shapes, self.addresses, self.dtypes = [], {}, {}, {}
        self.inputs, self.outputs, self.instructions, self.operators, self.delegates = [], [], [], [], []
        self.arenas, self.constants = [0, 0], {}

    def value(self, kind, table):
        self.values.append({0: ("B", kind), 1: table})
        return len(self.values) - 1

    def scalar(self, number):
        if number is None:
            return self.value(1, {})
        kind, code = {bool: (3, "?"), int: (2, "q"), float: (4, "d")}[type(number)]
        return self.value(kind, {0: (code, number)})

    def sizes(self, numbers):
        return self.value(7, {0: ints([self.scalar(number) for number in numbers], np.int64)})

    def list_of(self, tensors, kind=10):
        return self.value(kind, {0: ints(tensors)})

    def tensor(self, shape, dtype="float32", at=None, arena=1, name=None, is_dynamic=False):
        """With an arena of None, the caller supplies its memory."""
        table = {0: ("b", DTYPES[dtype]), 2: ints(shape), 3: ints(range(len(shape)), np.uint8), 8: ("b", is_dynamic)}
        index = self.value(5, table | ({9: {1: name}} if name else {}))
        self.shapes[index], self.dtypes[index] = tuple(shape), dtype
        if arena:
            self.arenas += [0] * (arena + 1 - len(self.arenas))
            offset, nbytes = self.arenas[arena] if at is None else at, math.prod(shape) * np.dtype(dtype).itemsize
            self.arenas[arena] = max(self.arenas[arena], offset + nbytes + -nbytes % self.alignment)
            self.addresses[index] = arena, offset
            self.table(index)[6] = {0: ("I", arena), 1: ("I", offset & 0xFFFF_FFFF), 2: ("I", offset >> 32)}
        return index

    def table(self, value):
        return self.values[value][1]

    def offset(self, value):
        return self.addresses[value][1]

    def constant(self, array):
        index = self.tensor(array.shape, array.dtype.name, arena=None)
        self.constants[index] = array.tobytes()
        return index

    def weights(self, *shape):
        return self.constant(np.random.default_rng(len(self.values)).uniform(0.1, 1, shape).astype(np.float32))

    def input(self, shape, dtype="float32", **place):
        self.inputs.append(self.tensor(shape, dtype, **place))
        return self.inputs[-1]

    def view(self, base, shape):
        arena, offset = self.addresses[base]
        return self.tensor(shape, self.dtypes[base], offset, arena)

    def emit(self, kind, table):
        self.instructions.append({0: ("B", kind), 1: table})
        return table

    def kernel(self, operator, *arguments):
        if operator not in self.operators:
            self.operators.append(operator)
        self.emit(KERNEL, {0: ("i", self.operators.index(operator)), 1: ints(arguments)})
        return arguments[-1]

    def call(self, operator, *arguments, shape=None, dtype="float32", **place):
        """By default the result has the first argument's shape."""
        result = self.tensor(self.shapes[arguments[0]] if shape is None else shape, dtype, **place)
        name = operator if "." in operator else f"{operator}.out"
        return self.kernel(name if "::" in name else f"aten::{name}", *arguments, result, result)

    def add(self, one, other, **place):
        return self.call("add", one, other, self.scalar(1), **place)

    def copy_into(self, target, source):
        return self.kernel("aten::copy_", target, source, self.scalar(False), target)

    def summed(self, tensor, axes=(), shape=()):
        return self.call(
            "sum.IntList_out", tensor, self.sizes(axes), self.scalar(False), self.scalar(None), shape=shape
        )

    def is_positive(self, tensor):
        return self.call("gt.Scalar_out", self.summed(tensor), self.scalar(0), dtype="bool")

    def repeated(self, tensor, times):
        rows, columns = self.shapes[tensor]
        return self.call("repeat", tensor, self.sizes([times, 1]), shape=(rows * times, columns))

    def jump(self, condition, destination=0):
        return self.emit(JUMP, {0: ("i", condition), 1: ("i", destination)})

    @contextmanager
    def skipped_unless(self, condition):
        jump = self.jump(condition)
        yield
        jump[1] = "i", len(self.instructions)

    def cond(self, condition, shape, then, otherwise):
        result = self.tensor(shape)
        with self.skipped_unless(condition):
            self.emit(MOVE, {0: ("i", then()), 1: ("i", result)})
            over_the_other = self.jump(self.scalar(False))
        self.emit(MOVE, {0: ("i", otherwise()), 1: ("i", result)})
        over_the_other[1] = "i", len(self.instructions)
        return result

    def map(self, rows, body):
        result, index, count = self.tensor(self.shapes[rows], is_dynamic=True), self.scalar(0), self.scalar(0)
        self.kernel("aten::sym_size.int", rows, self.scalar(0), count)
        start = len(self.instructions)
        row = self.call("select_copy.int_out", rows, self.scalar(0), index, shape=self.shapes[rows][1:])
        self.kernel("executorch_prim::et_copy_index.tensor", result, body(row), index)
        self.kernel("executorch_prim::add.Scalar", index, self.scalar(1), index)
        self.jump(self.kernel("executorch_prim::eq.Scalar", index, count, self.scalar(False)), start)
        self.kernel("executorch_prim::sub.Scalar", index, count, index)
        return result

    def delegate(self, backend, blob, *arguments):
        self.delegates.append((backend, blob))
        return self.emit(DELEGATE, {0: ("i", len(self.delegates) - 1), 1: ints(arguments)})

    def xnnpack_sigmoids(self, tensor, count=3, **place):
        """All but the last of the results stay inside the delegate."""
        shape, result = self.shapes[tensor], self.tensor(self.shapes[tensor], **place)
        values = [
            {0: ("h", 1), 1: ("I", len(shape)), 2: ints(shape, np.uint32), 4: ("I", 2**32 - 1), 6: ("I", number)}
            for number in range(count + 1)
        ]
        values[0] |= {4: ("I", 0), 5: ("I", 1)}
        values[-1] |= {4: ("I", 1), 5: ("I", 2)}
        nodes = [{0: ("B", 4), 1: {0: ("I", number), 1: ("I", number + 1)}} for number in range(count)]
        graph = {0: "0", 1: nodes, 2: [{0: ("B", 1), 1: value} for value in values], 3: ("I", 2)}
        body = padded(serialised(graph | {4: ints([0], np.uint32), 5: ints([count], np.uint32), 8: [{}]}, b"XN01"), 16)
        header = struct.pack("<4x4sHIIIQ2x", b"XH00", 30, 32, len(body), 32 + len(body), 0)
        self.delegate("XnnpackBackend", header + body, tensor, result)
        return result

    def returning(self, *outputs):
        self.outputs = list(outputs)
        return self


def program(*methods, has_segments=True, extra=None):
    """Return the file's bytes. `extra` has further fields of the program."""
    constants, blobs, plans = [b""], [], []
    for method in methods:
        for value, data in method.constants.items():
            method.table(value)[5] = "I", len(constants)
            constants.append(padded(data, 16))
        delegates = []
        for backend, blob in method.delegates:
            delegates.append({0: backend, 1: {0: ("B", has_segments), 1: ("I", len(blobs) + has_segments)}, 2: []})
            blobs.append(blob)
        spare = 64 * any(backend == "XnnpackBackend" for backend, _ in method.delegates)
        ends = {3: ints(method.inputs), 4: ints(method.outputs)}
        operators = [dict(enumerate(operator.partition(".")[::2])) for operator in method.operators]
        chain = {0: ends[3], 1: ends[4], 2: method.instructions}
        arenas = ints([size and size + spare for size in method.arenas], np.int64)
        plans.append({0: method.name, 2: method.values, **ends, 5: [chain], 6: operators, 7: delegates, 8: arenas})
    root = {1: plans, **(extra or {})}
    if not has_segments:
        assert not constants[1:], "the runtime takes constants only from a segment"
        inline = [{0: np.frombuffer(blob, np.uint8)} for blob in blobs]
        return serialised(root | {3: inline, 4: [{}], 5: {1: ints([0], np.uint64)}}, b"ET12")
    segments = [padded(segment, 128) for segment in (b"".join(constants), *blobs)]
    starts = np.cumsum([0, *map(len, segments)]).tolist()
    root[4] = [{0: ("Q", start), 1: ("Q", len(segment))} for start, segment in zip(starts, segments, strict=False)]
    root[5] = {1: np.cumsum([0, *map(len, constants[:-1])]).astype(np.uint64)}
    body = serialised(root, b"ET12")
    size, (table,) = len(body) + 32, struct.unpack_from("<I", body)
    header = struct.pack("<I4s4sIQQQ", table + 32, b"ET12", b"eh00", 32, size, size + -size % 128, starts[-1])
    return padded(header + body[8:], 128) + b"".join(segments)


def save(path, *methods, **options):
    path.write_bytes(program(*methods, **options))
    return path


SHAPE, BYTES = (8, 32), 1024


def chain(length=4, **options):
    method = Method(**options)
    weights = method.weights(32)
    tensor = method.add(method.input(SHAPE), weights)
    for _ in range(length - 1):
        tensor = method.call("sin", tensor)
    return method.returning(tensor)


def two_conds(at=None):
    """Release 1.4.1 and 1.6.0 of the exporter give the results of all branches one offset, as `at` does."""
    method = Method()
    results = [
        method.cond(
            method.is_positive(tensor),
            SHAPE,
            lambda tensor=tensor: method.call("sin", tensor, at=at),
            lambda tensor=tensor: method.call("exp", tensor, at=at),
        )
        for tensor in [method.input(SHAPE), method.input(SHAPE)]
    ]
    return method.returning(method.add(*results))


def view_of_a_cond():
    method = Method()
    x = method.input(SHAPE)
    result = method.cond(method.is_positive(x), SHAPE, lambda: method.call("sin", x), lambda: method.call("cos", x))
    return method.returning(method.call("exp", method.view(result, (256,))))


def with_caches(name="forward", layers=3, arena=1):
    """Like a language model's step, it copies all its caches back at the end."""
    method = Method(name)
    caches = [
        method.tensor((32, 32), arena=arena, name=f"cache {layer}" if arena > 1 else None) for layer in range(layers)
    ]
    row, updated = method.input((32,)), []
    for cache in caches:
        updated.append(method.add(cache, row))
        row = method.call("sin", method.summed(updated[-1], [0], (32,)))
    for cache, new in zip(caches, updated, strict=True):
        method.copy_into(cache, new)
    return method.returning(row)


def delegated():
    method = Method()
    hidden = method.call("sin", method.call("cos", method.input((256, 256))))
    return method.returning(method.xnnpack_sigmoids(method.view(hidden, (128, 512))))
