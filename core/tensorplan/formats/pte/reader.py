"""Read a .pte file. The numbers are the positions of fields in schema/program.fbs, as of ExecuTorch 1.6.0."""

from collections.abc import Iterable, Sequence
from typing import TypeVar

from tensorplan._support.errors import InputError
from tensorplan._support.integers import MAX_VALUE
from tensorplan.formats.pte.flatbuffer import DamageError, FlatBuffer, Table
from tensorplan.formats.pte.program import (
    XNNPACK,
    Address,
    Allocation,
    Instruction,
    Kind,
    Method,
    Program,
    Scalar,
    TensorValue,
)
from tensorplan.graph import Storage
from tensorplan.graph.limits import MAX_COUNT, dense_bytes, require_count
from tensorplan.graph.model import Content, buffer_of

_Item = TypeVar("_Item")

HEADER_SIZES_AT = 16  # the FlatBuffer's size, and the start of the segments
_IDENTIFIER, _HEADER, _LONGEST_HEADER = b"ET12", b"eh00", 32
_XNNPACK_HEADER, _XNNPACK_OFFSET_AT = b"XH00", 10
_MOST_ARENAS = 256

# By ScalarType. Quantised and packed types go by the integer that holds them.
_DTYPES = dict(enumerate(("uint8", "int8", "int16", "int32", "int64", "float16", "float32", "float64"))) | {
    **{11: "bool", 12: "int8", 13: "uint8", 14: "int32", 15: "bfloat16", 16: "uint8", 17: "uint8", 22: "uint16"},
    **{23: "float8e5m2", 24: "float8e4m3fn", 25: "float8e5m2fnuz", 26: "float8e4m3fnuz"},
    **{27: "uint16", 28: "uint32", 29: "uint64"},
}
_NULL, _TENSOR, _STRING = 1, 5, 6
_NUMBERS, _LISTS_OF_VALUES, _LISTS_OF_NUMBERS = {2: "q", 3: "?", 4: "d"}, {7: "q", 10: "i", 11: "i"}, (8, 9)
_KINDS = dict(enumerate((Kind.KERNEL, Kind.DELEGATE, Kind.MOVE, Kind.JUMP, Kind.FREE), start=1))
_UNBOUNDED = 2


def read_program(content: Content) -> Program:
    return _Reader(content).program()


class _Reader:
    def __init__(self, content: Content) -> None:
        self._data = data = buffer_of(content)
        if data[4:6] != _IDENTIFIER[:2]:
            raise InputError("this is not an ExecuTorch program: it lacks the mark ET12. Check the file's name.")
        if data[4:8] != _IDENTIFIER:
            raise InputError("its format is another than ET12, which is the one that is known. Update tensorplan.")
        whole, self._has_header = FlatBuffer(data, 0, len(data)), data[8:10] == _HEADER[:2]
        self._end, self._base = whole.numbers("Q", HEADER_SIZES_AT, 2) if self._has_header else (len(data), 0)
        if self._end > len(data) or (self._base and not self._end <= self._base <= len(data)):
            raise DamageError(f"its header speaks of {max(self._end, self._base):,} bytes, and it has {len(data):,}")
        self._buffer = FlatBuffer(data, 0, self._end)
        self._unknown = self._buffer.unknown
        if self._has_header and (data[8:12] != _HEADER or whole.numbers("I", 12)[0] > _LONGEST_HEADER):
            self._unknown["a newer header"] = None
        self._root = self._buffer.root("the program", 8)
        self._segments = [self._segment(table) for table in self._root.tables(4, "a segment", 2)]
        self._blobs = [table.span(0) for table in self._root.tables(3, "a delegate's data", 1)]
        self._used_blobs: set[tuple[int, int]] = set()
        self._has_external_data, self._count = False, 0

    def program(self) -> Program:
        root = self._root
        if version := root.number(0, "I"):
            self._unknown[f"version {version} of the program"] = None
        for table in (root.table(5, "the constants", 2), *root.tables(6, "the initial state", 2)):
            if table is not None and table.span(1)[1] > 1:  # the first offset is a placeholder
                _at(self._segments, table.number(0, "I"), "segment")
        for table in root.tables(2, "a constant", 1):
            table.span(0)
        named = {_at(self._segments, table.number(1, "I"), "segment") for table in root.tables(7, "named data", 2)}
        methods = tuple(self._named_method(table) for table in root.tables(1, "a method", 10))
        if not methods:
            raise InputError("the program has no method. Export it again.")
        return Program(
            methods,
            self._end,
            self._has_header,
            self._base,
            tuple(start - self._base for start, _ in self._segments),
            sum(nbytes for _, nbytes in named | self._used_blobs),
            self._has_external_data,
            tuple(self._unknown),
        )

    def _segment(self, table: Table) -> tuple[int, int]:
        start, nbytes = self._base + table.number(0, "Q"), table.number(1, "Q")
        if nbytes and not (self._base and start + nbytes <= len(self._data)):
            raise DamageError(f"a segment ends at byte {start + nbytes:,}, and it has {len(self._data):,}")
        return start, nbytes

    def _named_method(self, table: Table) -> Method:
        name = table.text(0)
        try:
            return self._method(name, table)
        except DamageError as error:
            raise DamageError(f"in the method {name[:80]!r}, {error.args[0]}") from None

    def _method(self, name: str, table: Table) -> Method:
        table.table(1, "a method's signature", 2)
        list(table.tables(9, "an arena's device", 3))
        arenas = table.numbers(8, "q")
        if len(arenas) > _MOST_ARENAS or not all(0 <= size < MAX_VALUE // _MOST_ARENAS for size in arenas[1:]):
            raise DamageError("the sizes of the arenas are impossible")
        count = self._counted(table.span(2)[1])
        tensors, lists, scalars = dict[int, TensorValue](), dict[int, tuple[int, ...]](), dict[int, Scalar]()
        for index, value in enumerate(table.tables(2, "a value", 2)):
            kind = value.number(0, "B")
            held = value.table(1, "a tensor", 10) if kind == _TENSOR else value.table(1, f"a value of type {kind}", 1)
            if kind == _NULL or kind in _LISTS_OF_NUMBERS:
                scalars[index] = None
            elif kind not in (_TENSOR, _STRING, *_NUMBERS, *_LISTS_OF_VALUES):
                self._unknown[f"a value of type {kind}"] = None
            elif held is None:
                raise DamageError(f"value {index} is empty")
            elif kind == _TENSOR:
                tensors[index] = self._tensor(index, held, len(arenas))
            elif kind in _LISTS_OF_VALUES:
                lists[index] = _indices((at for at in held.numbers(0, _LISTS_OF_VALUES[kind]) if at != -1), count)
            else:
                scalars[index] = held.text(0) if kind == _STRING else held.number(0, _NUMBERS[kind])
        instructions, ordered_at = self._chain(table, count)
        require_count(sum(len(lists.get(at, ())) for each in instructions for at in each.arguments), "members of lists")
        inputs, outputs = (_indices(table.numbers(field, "i"), count) for field in (3, 4))
        require_count(sum(len(lists.get(at, ())) for at in (*inputs, *outputs)), "members of lists")
        return Method(
            name, tensors, lists, scalars, inputs, outputs, instructions, arenas, table.span(8)[0], ordered_at
        )

    def _counted(self, count: int) -> int:
        self._count += count
        require_count(self._count, "values and instructions")
        return count

    def _tensor(self, index: int, table: Table, arenas: int) -> TensorValue:
        code, shape, dynamism = table.number(0, "b"), table.numbers(2, "i"), table.number(8, "B")
        if code not in _DTYPES:
            self._unknown[f"elements of type {code}"] = None
        if table.number(1, "i") or table.number(7, "b") or dynamism > _UNBOUNDED:
            self._unknown["a tensor with an offset, a layout or a dynamism of a new kind"] = None
        try:
            nbytes = dense_bytes(shape, _DTYPES.get(code, "uint8")) or 0
        except InputError as error:
            raise DamageError(f"value {index} is impossible: {str(error).removesuffix('.')}") from None
        address = allocation = None
        if (details := table.table(6, "an allocation", 3)) is not None:
            address = Address(details.number(0, "I"), details.number(1, "I") | details.number(2, "I") << 32)
            allocation = Allocation(table.slot(6) or 0, details.slot(1), details.slot(2))
            if not 1 <= address.arena < arenas or address.offset + nbytes > MAX_VALUE // MAX_COUNT:
                raise DamageError(f"value {index} lies at {address.offset:,} in arena {address.arena}, which is none")
        extra = table.table(9, "a tensor's details", 5)
        name, location = (extra.text(1), extra.number(2, "B")) if extra else ("", 0)
        if location > 1:
            self._unknown["a new place for a tensor's data"] = None
        self._has_external_data |= bool(location)
        number = table.number(5, "I")
        key = name if location else number and f"{'state' if address else 'constant'} {number}"
        data = Storage(key, nbytes) if key else None
        dtype, order = _DTYPES.get(code, f"type {code}"), table.numbers(3, "B")
        return TensorValue(dtype, shape, order, nbytes, address, allocation, name, data, dynamism == _UNBOUNDED)

    def _chain(self, method: Table, values: int) -> tuple[tuple[Instruction, ...], tuple[int, ...]]:
        if (count := method.span(5)[1]) > 1:
            raise InputError(
                f"a method has {count:,} chains of instructions, and only one is known. Update tensorplan."
            )
        operators = [(table.text(0), table.text(1)) for table in method.tables(6, "an operator", 2)]
        names = [f"{name}.{overload}" if overload else name for name, overload in operators]
        delegates = [self._delegate(table) for table in method.tables(7, "a delegate", 3)]
        if (chain := next(method.tables(5, "a chain", 4), None)) is None:
            return (), ()
        count, instructions = self._counted(chain.span(2)[1]), list[Instruction]()
        for table in chain.tables(2, "an instruction", 2):
            instruction = self._instruction(table, names, delegates)
            if not 0 <= instruction.destination <= count:
                raise DamageError(
                    f"instruction {len(instructions)} jumps to {instruction.destination:,}, which is none"
                )
            instructions.append(instruction._replace(arguments=_indices(instruction.arguments, values)))
        # The exporter leaves delegates out of the stack traces, which then cannot be matched to the instructions.
        return tuple(instructions), tuple(start for start, length in map(chain.span, (2, 3)) if length == count)

    def _instruction(self, table: Table, operators: Sequence[str], delegates: Sequence[Instruction]) -> Instruction:
        code = table.number(0, "B")
        if (kind := _KINDS.get(code)) is None:
            self._unknown[f"an instruction of type {code}"] = None
            return Instruction(Kind.UNKNOWN, f"instruction of type {code}", ())
        # A delegate's third field lists scratch buffers. No backend has had one yet, so none has been tried.
        if (call := table.table(1, f"a {kind.name.lower()} call", 1 if kind is Kind.FREE else 2)) is None:
            raise DamageError("an instruction is empty")
        first = call.number(0, "i")
        if kind is Kind.KERNEL:
            return Instruction(kind, _at(operators, first, "operator"), call.numbers(1, "i"))
        if kind is Kind.DELEGATE:
            return _at(delegates, first, "delegate")._replace(arguments=call.numbers(1, "i"))
        if kind is Kind.MOVE:
            return Instruction(kind, "move", (first, call.number(1, "i")))
        if kind is Kind.JUMP:
            return Instruction(kind, "jump if false", (first,), call.number(1, "i"))
        return Instruction(kind, "free", (first,))

    def _delegate(self, table: Table) -> Instruction:
        """Return a call of it, without arguments."""
        backend, reference = table.text(0), table.table(1, "a delegate's reference", 2)
        list(table.tables(2, "a delegate's option", 2))
        if reference is None:
            raise DamageError("a delegate has no data")
        if (location := reference.number(0, "B")) > 1:
            self._unknown["a new place for a delegate's data"] = None
            return Instruction(Kind.DELEGATE, backend, ())
        blob = _at(self._segments if location else self._blobs, reference.number(1, "I"), "blob")
        self._used_blobs.add(blob)
        return Instruction(Kind.DELEGATE, backend, (), results=self._outputs(*blob) if backend == XNNPACK else None)

    def _outputs(self, start: int, nbytes: int) -> int | None:
        """Return how many an XNNPACK blob lists. One that cannot be read counts as any other delegate's."""
        try:
            if self._data[start + 4 : start + 8] != _XNNPACK_HEADER:
                return None
            offset = FlatBuffer(self._data, start, start + nbytes).numbers("I", start + _XNNPACK_OFFSET_AT)[0]
            return FlatBuffer(self._data, start + offset, start + nbytes).root("a graph", 0).span(5)[1] or None
        except DamageError:
            return None


def _at(items: Sequence[_Item], index: int, noun: str) -> _Item:
    if not 0 <= index < len(items):
        raise DamageError(f"it refers to {noun} {index:,} of {len(items):,}")
    return items[index]


def _indices(indices: Iterable[int], count: int) -> tuple[int, ...]:
    return tuple(_at(range(count), index, "value") for index in indices)
