"""From a model's tensors to values, one operator at a time."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from tensorplan._support.errors import InputError
from tensorplan._support.integers import distinct_values
from tensorplan.graph import Role, Subgraph, Tensor
from tensorplan.problem.layout import ELEMENT_BYTES, Shape
from tensorplan.targets.gpu.kinds import kind_of
from tensorplan.targets.gpu.values import Node, RefusalError, Value, ValueGraph, ValueKind

_QUANTISED_TYPES = ("int8", "uint8")
_WEIGHT_TYPES = ("float32", "float16", "int8", "uint8", "int32", "bool")
AXES_OF_RANK = ("", "b", "bc", "bwc", "bhwc")


def bhwc(shape: Sequence[int]) -> Shape:
    """Return a shape as BHWC. Above rank 4, the leading dimensions become the batch.

    Upstream: ExtractTensorShape in common/model_builder_helper.cc, which refuses such ranks.
    """
    if len(shape) > 4:
        return Shape(math.prod(shape[:-3]), *shape[-3:])
    return Shape(1, 1, 1, 1)._replace(**dict(zip(AXES_OF_RANK[len(shape)], shape, strict=True)))


def axis_name(tensor: Tensor, axis: int) -> str:
    rank = len(tensor.shape)
    if not -rank <= axis < rank:
        raise RefusalError(f"its axis {axis} is outside {tensor.name!r}")
    return AXES_OF_RANK[min(rank, 4)].rjust(rank, "b")[axis]


def element_of(tensor: Tensor) -> str | None:
    """Return the type in which the GPU holds a tensor, or None for floats. A quantised one has a shadow in floats."""
    return tensor.dtype if tensor.dtype in ELEMENT_BYTES and tensor.dtype not in ("float32", "float16") else None


class Values:
    """The values by tensor, each made at its first use. Upstream: ObjectReader::ReadNonConstantTensor."""

    def __init__(self, subgraph: Subgraph) -> None:
        self.subgraph, self.graph = subgraph, ValueGraph()
        self.of_tensor: dict[int, Value] = {}

    def __getitem__(self, index: int) -> Value:
        if index not in self.of_tensor:
            tensor = self.subgraph.tensors[index]
            self.of_tensor[index] = Value(
                next(self.graph.ids),
                bhwc(tensor.shape),
                element=element_of(tensor),
                source=index,
                kind=ValueKind.VARIABLE if tensor.role is Role.VARIABLE else ValueKind.INTERMEDIATE,
                is_quantised=tensor.dtype in _QUANTISED_TYPES,
            )
        return self.of_tensor[index]


class Builder:
    """Reads one operator's operands and adds its nodes to the graph. Raises RefusalError where the delegate would fail.

    Upstream: ObjectReader in common/object_reader.cc.
    """

    def __init__(self, values: Values, place: int) -> None:
        self._values, self._subgraph, self._place = values, values.subgraph, place
        self.operator = values.subgraph.operators[place]
        self.kind, self.options = kind_of(self.operator), self.operator.options
        self.added: list[Node] = []

    def has(self, slot: int) -> bool:
        return slot < len(self.operator.inputs) and self.operator.inputs[slot] is not None

    def tensor(self, slot: int) -> Tensor:
        return self._subgraph.tensors[self._index(self.operator.inputs, slot, "input")]

    def result(self, slot: int = 0) -> Tensor:
        return self._subgraph.tensors[self._index(self.operator.outputs, slot, "output")]

    def is_constant(self, slot: int) -> bool:
        return self.tensor(slot).role is Role.CONSTANT

    def is_read_beside_its_input(self) -> bool:
        """Say whether some operator reads both this one's result and its first input."""
        readers = self._subgraph.readers
        return not set(readers[self.operator.reads[0]]).isdisjoint(readers[self.operator.writes[0]])

    def input(self, slot: int) -> Value:
        if self.is_constant(slot):
            raise RefusalError(f"its input {slot} is a constant, where the GPU expects a runtime tensor")
        return self._value(self._index(self.operator.inputs, slot, "input"))

    def output(self, slot: int = 0) -> Value:
        return self._value(self._index(self.operator.outputs, slot, "output"))

    def outputs(self) -> list[Value]:
        return [self._value(index) for index in self.operator.writes]

    def weights(self, slot: int, *ranks: int) -> Tensor:
        """Return a constant that the delegate can expand to floats, of one of these ranks if any is given."""
        tensor = self.tensor(slot)
        if tensor.role is not Role.CONSTANT:
            raise RefusalError(f"its input {slot} is computed, where the GPU expects a constant")
        if tensor.dtype not in _WEIGHT_TYPES or (tensor.sparsity and not tensor.dtype.startswith("float")):
            raise RefusalError(f"the GPU cannot read {'sparse ' if tensor.sparsity else ''}{tensor.dtype} weights")
        if ranks and len(tensor.shape) not in ranks:
            raise RefusalError(f"its constant {tensor.name!r} has rank {len(tensor.shape)}, not {ranks[-1]}")
        if tensor.sparsity and tensor.storage and tensor.storage.data is not None:
            try:
                tensor.sparsity.places(tensor.shape, tensor.storage.nbytes // ELEMENT_BYTES[tensor.dtype])
            except InputError as error:
                raise InputError(f"tensor {tensor.name!r}: {error} Convert the model again.") from None
        return tensor

    def integers(self, slot: int) -> list[int]:
        """Return a small constant operand, such as axes or paddings."""
        tensor = self.tensor(slot)
        numbers = tensor.values() if tensor.dtype in ("int32", "int64") and tensor.elements <= 128 else None
        if numbers is None:
            raise RefusalError(f"its input {slot} is not a short list of constant integers")
        return list(map(int, numbers.ravel()))

    def input_or_constant(self, slot: int, *ranks: int) -> Value:
        """Return an operand as a value even if it is a constant, for operators that treat both alike."""
        if not self.is_constant(slot):
            return self.input(slot)
        tensor = self.weights(slot, *ranks)
        value = self.new_value(bhwc(tensor.shape), "constant")
        value.kind = ValueKind.ZEROS if _is_all_zero(tensor) else ValueKind.CONSTANT
        return value

    def new_value(self, shape: Shape, purpose: str, element: str | None = None) -> Value:
        return Value(next(self._values.graph.ids), shape, element, purpose=purpose, operator=self._place)

    def add(self, kind: str, inputs: list[Value], outputs: list[Value], **attributes: Any) -> Node:
        if len({*inputs, *outputs}) < len(inputs) + len(outputs):
            raise RefusalError("it names one tensor twice")
        if any(value.producer or value.readers for value in outputs):
            raise RefusalError("it writes a tensor that was used before")
        self.added.append(self._values.graph.append(Node(kind, inputs, outputs, [self._place], **attributes)))
        return self.added[-1]

    def add_activated(self, kind: str, inputs: list[Value], result: Value | None = None, **attributes: Any) -> None:
        """Add the operator's last node, and a node for its fused activation.

        Upstream: MaybeFuseActivation in common/model_builder_helper.cc.
        """
        output, activation = result or self.output(), self.options.get("fused_activation_function", "NONE")
        if activation == "NONE":
            self.add(kind, inputs, [output], **attributes)
            return
        before = self.new_value(output.shape, "before its activation", output.element)
        self.add(kind, inputs, [before], **attributes)
        self.add("TANH" if activation == "TANH" else "RELU", [before], [output])

    def update_variable(self, slot: int, new_state: Value) -> None:
        """Write a new state to a variable. Later operators read a second value, which shares the variable's memory.

        Upstream: ObjectReader::AddUpdate, and CopyVariableTensorOutputs in common/model_builder.cc.
        """
        index = self._index(self.operator.inputs, slot, "input")
        if self._subgraph.tensors[index].role is not Role.VARIABLE:
            raise RefusalError(f"it updates {self._subgraph.labels[index]!r}, which is not a variable")
        updated = replace(self._values[index], id=next(self._values.graph.ids), producer=None, readers=[])
        self.add("COPY", [new_state], [updated])
        self._values.of_tensor[index] = updated

    def add_opaque(self) -> None:
        """Replace the nodes added so far by one task that touches every operand of known size."""
        for node in self.added:
            self._values.graph.remove(node)
        inputs, outputs = (
            [self._values[index] for index in dict.fromkeys(operands) if self._is_sized(index)]
            for operands in (self.operator.reads, self.operator.writes)
        )
        fresh = [value for value in outputs if not (value.producer or value.readers or value in inputs)]
        inputs += (value for value in outputs if value not in fresh)
        self._values.graph.append(Node("OPAQUE", inputs, fresh, [self._place]))

    def _is_sized(self, index: int) -> bool:
        return self._subgraph.tensors[index].role in (Role.RUNTIME, Role.VARIABLE)

    def _value(self, index: int) -> Value:
        tensor = self._subgraph.tensors[index]
        if not self._is_sized(index):
            raise RefusalError(f"{tensor.name!r} cannot be held on the GPU")
        if tensor.dtype in _QUANTISED_TYPES and (tensor.quantisation is None or len(tensor.quantisation.scales) != 1):
            raise RefusalError(f"{tensor.name!r} is {tensor.dtype}, and has not exactly one quantisation scale")
        return self._values[index]

    @staticmethod
    def _index(operands: Sequence[int | None], slot: int, noun: str) -> int:
        index = operands[slot] if slot < len(operands) else None
        if index is None:
            raise RefusalError(f"its {noun} {slot} is missing")
        return index


def _is_all_zero(tensor: Tensor) -> bool:
    """Say whether a constant is zero throughout.

    A sparse constant is judged by its stored values, since its dense form could be of any size.
    """
    if tensor.sparsity and tensor.storage:
        tensor = replace(tensor, sparsity=None, shape=(tensor.storage.nbytes // ELEMENT_BYTES[tensor.dtype],))
    stored = tensor.values()
    zero_points = distinct_values(tensor.quantisation.zero_points) if tensor.quantisation else []
    return stored is not None and len(zero_points) <= 1 and bool((stored == sum(zero_points)).all())
