"""Which values of a method share their bytes, and what each instruction reads and writes.

A static view has no instruction. It is only a value that has its base's address, so the file's plan is a part of what
the program means, and must be understood before it is replaced.
"""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from tensorplan._support.errors import InputError
from tensorplan.formats.pte.program import Address, Instruction, Kind, Method, TensorValue
from tensorplan.graph.operators import executorch as operators

_MOST_WRITES_SEARCHED = 10_000
_MOST_LOOPS = 10_000


class Access(NamedTuple):
    """The buffers that an instruction uses."""

    reads: tuple[int, ...]
    writes: tuple[int, ...]
    may_write: tuple[int, ...]  # an unknown kernel may change whatever it is given
    is_opaque: bool  # and may keep state of its own


class Move(NamedTuple):
    """The target, such as a cond's result, points at the source's bytes from here on. It has none of its own."""

    instruction: int
    source: int
    target: int


@dataclass(frozen=True)
class Dataflow:
    """A buffer is the bytes that several values name. It goes by the first of them, which is its owner."""

    owners: Mapping[int, int]  # of every tensor and every computed scalar that is used
    accesses: tuple[Access, ...]  # by instruction
    inputs: tuple[int, ...]
    outputs: tuple[int, ...]
    state: frozenset[int]  # what keeps its contents from call to call
    moves: tuple[Move, ...]
    bases: Mapping[int, int]  # for a static view, the value that last wrote its bytes
    branch_ends: tuple[int | None, ...]  # by instruction, where the innermost branch around it ends
    branch_starts: tuple[int, ...]  # and the jump with which that begins, or -1
    loops: tuple[tuple[int, int], ...]  # the first and the last instruction of each, inner ones first
    faults: tuple[str, ...]  # why it computes wrong values with any plan
    doubts: tuple[str, ...]  # what in its plan is not understood
    has_jumps: bool  # or moves

    @cached_property
    def pointers(self) -> frozenset[int]:
        """The targets of moves."""
        return frozenset(move.target for move in self.moves)

    @cached_property
    def kept(self) -> frozenset[int]:
        """The buffers whose bytes are not free after the last instruction that names them."""
        return self.state.union(self.outputs, self.pointers, (move.source for move in self.moves))


class _Write(NamedTuple):
    value: int
    instruction: int  # -1 for what is there before the first
    number: int  # among all writes


def dataflow_of(method: Method) -> Dataflow:
    return _Tracer(method).traced()


def results_of(method: Method, instruction: Instruction) -> list[int]:
    """Return the values that an instruction is sure to write. A kernel's last argument repeats its results."""
    arguments = instruction.arguments
    if instruction.name == operators.COPY_INDEX:
        return list(arguments[:1])
    return [] if instruction.kind is Kind.JUMP else method.members(arguments[-(instruction.results or 1) :])


def _operands(method: Method, instruction: Instruction) -> list[int]:
    """Return the values that it reads, which are the arguments without the places that are given for the results."""
    if instruction.kind is Kind.JUMP or instruction.name == operators.COPY_INDEX:
        return method.members(instruction.arguments)
    arguments = Counter(method.members(instruction.arguments[: -(instruction.results or 1)]))
    if instruction.kind is Kind.KERNEL and not operators.updates_its_operand(instruction.name):
        arguments -= Counter(results_of(method, instruction))
    return list(arguments)


class _Tracer:
    def __init__(self, method: Method) -> None:
        self._method, self._tensors = method, method.tensors
        self._owners, self._bases, self._moves = dict[int, int](), dict[int, int](), list[Move]()
        self._state, self._faults, self._doubts = set[int](), list[str](), list[str]()
        self._written: list[int] = []
        self._latest: dict[tuple[Address, int, str], _Write] = {}
        self._starts, self._ends = _branches(method.instructions)
        self._results = {value for each in method.instructions for value in results_of(method, each)}
        self._owners |= {value: value for value in self._results if value not in self._tensors}
        self._targets: dict[int, list[int]] = {}
        for instruction in method.instructions:
            if instruction.kind is Kind.MOVE:
                self._targets.setdefault(instruction.arguments[1], []).append(instruction.arguments[0])

    def traced(self) -> Dataflow:
        method, end = self._method, len(self._method.instructions)
        given = [value for value in method.members(method.inputs) if value in self._tensors]
        for value in self._mutable_buffers():
            twin = self._twin(value)
            self._owners[value] = self._owners[twin.value] if twin and not method.inputs else value
            self._state.add(self._owners[value])
            self._note_write(value, -1)
        for value in given:
            self._owners[value] = value
            self._note_write(value, -1)
        accesses = tuple(self._access(place, instruction) for place, instruction in enumerate(method.instructions))
        outputs = self._read(method.members(method.outputs), end)
        jumps = ((each.destination, place) for place, each in enumerate(method.instructions) if each.kind is Kind.JUMP)
        if len(loops := tuple((start, place) for start, place in jumps if start <= place)) > _MOST_LOOPS:
            raise InputError(f"a method has {len(loops):,} loops; the limit is {_MOST_LOOPS:,}.")
        return Dataflow(
            self._owners,
            accesses,
            tuple(dict.fromkeys(given)),
            outputs,
            frozenset(self._state | self._only_updated(accesses, {*given, *outputs})),
            tuple(self._moves),
            self._bases,
            self._ends,
            self._starts,
            loops,
            tuple(self._faults),
            tuple(self._doubts),
            any(instruction.kind in (Kind.JUMP, Kind.MOVE) for instruction in method.instructions),
        )

    def _mutable_buffers(self) -> list[int]:
        """They have no mark, unless they have a name or initial data, but the exporter lists them before the inputs."""
        method, made = self._method, set[int]()
        for instruction in method.instructions if not method.inputs else ():
            made |= set(results_of(method, instruction)) - set(_operands(method, instruction))
        first = min(method.inputs or made, default=max(self._tensors, default=0) + 1)
        return [
            value
            for value, tensor in self._tensors.items()
            if value < first and tensor.nbytes and (tensor.address or not tensor.data)
        ]

    def _only_updated(self, accesses: Sequence[Access], ends: set[int]) -> set[int]:
        """Return what is updated but neither made nor read here, and so can only be meant for another call."""
        updated, others = set[int](), set(ends)
        for instruction, access in zip(self._method.instructions, accesses, strict=True):
            own = access.writes if operators.updates_its_operand(instruction.name) else ()
            updated.update(own)
            others.update(buffer for buffer in (*access.reads, *access.writes) if buffer not in own)
        return {buffer for buffer in updated - others if buffer in self._tensors}

    def _access(self, place: int, instruction: Instruction) -> Access:
        kind, name, arguments = instruction.kind, instruction.name, instruction.arguments
        results = results_of(self._method, instruction)
        if kind is Kind.MOVE:
            return self._move(place, *arguments)
        if kind is Kind.FREE:
            return Access((), self._read(results, place), (), False)
        if name == operators.VIEW and len(arguments) == 3 and arguments[0] in self._tensors:
            reads = self._read(self._method.members(arguments[:2]), place)
            self._owners[arguments[2]] = self._owners[arguments[0]]
            return Access(reads, (self._owners[arguments[0]],), (), False)  # so that the view's readers come later
        is_known = kind is Kind.JUMP or (operators.is_own(name) if kind is Kind.KERNEL else bool(instruction.results))
        operands = _operands(self._method, instruction)
        if operators.updates_its_operand(name) and len(results) == 1 and arguments[0] in self._tensors:
            # A plain copy fills the whole tensor, and a loop fills it piece by piece, so neither needs it made first.
            if name in ("aten::copy_", operators.COPY_INDEX) and arguments[0] not in self._owners:
                self._claim(arguments[0], place)
            self._read(arguments[:1], place)
            self._owners.setdefault(results[0], self._owners[arguments[0]])
        scratch = [] if is_known else [value for value in operands if self._claims_as_doubtful(value, place)]
        reads = self._read(operands, place)
        if not is_known:
            self._join_in_place(place, results, operands)
        for value in results:
            self._owners.setdefault(value, value)
            self._note_write(value, place)
        writes = tuple(dict.fromkeys(self._owners[value] for value in (*results, *scratch)))
        changeable = (buffer for buffer in reads if not self._is_constant(buffer))
        may_write = tuple(
            buffer for buffer in changeable if not is_known or (instruction.results and buffer in self._state)
        )
        is_random = name in operators.MEANINGS and operators.MEANINGS[name].is_random
        return Access(reads, writes, may_write, is_random or not is_known or kind is Kind.DELEGATE)

    def _move(self, place: int, source: int, target: int) -> Access:
        reads = self._read([source], place)
        if self._owners.setdefault(target, target) != target or target in self._state or target in self._method.inputs:
            self._doubts.append(f"instruction {place} moves a value into value {target}, which has bytes of its own.")
        self._moves += (Move(place, buffer, self._owners[target]) for buffer in reads)
        # Our plans lay the allocation, which is never written, on a branch's result. That one's views stay its own.
        places = [self._tensors[value].address for value in self._targets[target] if value in self._tensors]
        if target in self._tensors and self._tensors[target].address not in places:
            self._note_write(target, place)
        return Access(reads, (self._owners[target],), (), False)

    def _read(self, values: Sequence[int], place: int) -> tuple[int, ...]:
        for value in values:
            if value in self._tensors and value not in self._owners:
                self._owners[value] = self._owner_of_unwritten(value, place)
        return tuple(dict.fromkeys(self._owners[value] for value in values if value in self._owners))

    def _owner_of_unwritten(self, value: int, place: int) -> int:
        tensor = self._tensors[value]
        if tensor.address is None or not tensor.nbytes:
            return value
        twin = self._twin(value)
        if twin and twin.value not in self._targets and self._always_runs_before(twin.instruction, place):
            self._bases[value] = twin.value
            return self._owners[twin.value]
        if twin is None and (tensor.name or tensor.data or value in self._results):  # what an earlier call left
            self._state.add(value)
            self._note_write(value, -1)
            return value
        instructions = self._method.instructions
        reader = (
            f"instruction {place} ({instructions[place].name}) reads" if place < len(instructions) else "it returns"
        )
        if twin and twin.value in self._targets:
            cause = f"a view of value {twin.value}. That is a cond's result, whose own bytes are never written"
        else:
            cause = "whose bytes only some branches have written" if twin else "whose bytes nothing has written"
        self._faults.append(f"{reader} value {value}, {cause}.")
        return value

    def _claims_as_doubtful(self, value: int, place: int) -> bool:
        """An unknown kernel's unwritten argument may be a view, or else a result or scratch. Say if it has one."""
        tensor = self._tensors.get(value)
        if value in self._owners or tensor is None or tensor.data or tensor.name:
            return False
        twin = self._twin(value)
        if twin and twin.value in self._targets and self._is_intact(twin):
            self._doubts.append(f"value {value} of instruction {place} may be a view of a cond's result.")
        self._claim(value, place)
        return True

    def _claim(self, value: int, place: int) -> None:
        """Take a value as written here. If it may also be a view of what lies there, the two stay together."""
        twin = self._twin(value)
        is_joined = twin and twin.value not in self._targets and self._always_runs_before(twin.instruction, place)
        self._owners[value] = self._owners[twin.value] if twin and is_joined and self._is_intact(twin) else value
        self._note_write(value, place)

    def _join_in_place(self, place: int, results: Sequence[int], operands: Sequence[int]) -> None:
        """An unknown kernel may count on finding its result where its operand is."""
        for result in (value for value in results if value in self._tensors and value not in self._owners):
            for operand in (value for value in operands if value in self._tensors and value not in self._targets):
                if (
                    _key(self._tensors[result])[:2] == _key(self._tensors[operand])[:2]
                    and self._tensors[result].address
                ):
                    self._owners[result] = self._owners[operand]
                elif _intersect(self._tensors[result], self._tensors[operand]):
                    name = self._method.instructions[place].name
                    self._doubts.append(
                        f"values {result} and {operand} of instruction {place} ({name}) share a part of their bytes."
                    )

    def _note_write(self, value: int, place: int) -> None:
        if value in self._tensors and self._tensors[value].address:
            self._latest[_key(self._tensors[value])] = _Write(value, place, len(self._written))
            self._written.append(value)

    def _twin(self, value: int) -> _Write | None:
        """Return the last write of a value with this one's address, size and type."""
        return self._latest.get(_key(self._tensors[value])) if value in self._tensors else None

    def _is_intact(self, write: _Write) -> bool:
        """One that is too far back to search counts as intact, since keeping two values together is always safe."""
        later, tensor = (
            self._written[write.number + 1 : write.number + _MOST_WRITES_SEARCHED],
            self._tensors[write.value],
        )
        return not any(_intersect(tensor, self._tensors[value]) for value in later if value not in self._targets)

    def _always_runs_before(self, earlier: int, later: int) -> bool:
        end = self._ends[earlier] if earlier >= 0 else None
        return end is None or later < end

    def _is_constant(self, buffer: int) -> bool:
        tensor = self._tensors.get(buffer)
        return tensor is not None and tensor.address is None and tensor.data is not None


def _branches(instructions: Sequence[Instruction]) -> tuple[tuple[int, ...], tuple[int | None, ...]]:
    """Return for each instruction the innermost jump that may skip it, and where that jump leads."""
    starts, ends, open_jumps = list[int](), list[int | None](), list[tuple[int, int]]()
    for place, instruction in enumerate(instructions):
        while open_jumps and open_jumps[-1][1] <= place:
            open_jumps.pop()
        start, end = open_jumps[-1] if open_jumps else (-1, None)
        starts.append(start)
        ends.append(end)
        if instruction.kind is Kind.JUMP and instruction.destination > place:
            open_jumps.append((place, instruction.destination))
    return tuple(starts), tuple(ends)


def _key(tensor: TensorValue) -> tuple[Address, int, str]:
    return tensor.address or Address(0, 0), tensor.nbytes, tensor.dtype


def _intersect(one: TensorValue, other: TensorValue) -> bool:
    if one.address is None or other.address is None or one.address.arena != other.address.arena:
        return False
    start = max(one.address.offset, other.address.offset)
    return start < min(one.address.offset + one.nbytes, other.address.offset + other.nbytes)
