"""Add nodes to an ONNX graph: the operators that rewrites add, and the arithmetic that keeps their sizes open."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from onnx import NodeProto, helper, numpy_helper

from tensorplan.graph import OpenSize, Operator, Tensor

_SLICES_BY_OPERANDS = 10  # the opset; before it, the bounds were attributes
_MEANS_BY_OPERANDS = 18  # likewise, for the axes


class CannotStayOpenError(Exception):
    """A size cannot be computed while the model runs, so the inputs' shapes must be fixed."""


class NodeList:
    """`names` has all those of tensors and nodes that are taken."""

    def __init__(self, opset: int, names: Iterable[str], inputs: Iterable[Tensor]) -> None:
        self.nodes: list[NodeProto] = []
        self._opset, self._names = opset, set(names)
        self._made: dict[object, str] = {}
        self._fed = {size: (tensor.name, axis) for tensor in inputs for axis, size in enumerate(tensor.open_sizes)}
        self._holders: dict[OpenSize | None, tuple[str, int]] = {}

    def unique(self, name: str) -> str:
        found, number = name, 1
        while found in self._names:
            found = f"{name}_{(number := number + 1)}"
        self._names.add(found)
        return found

    def note_written(self, tensor: Tensor) -> None:
        """Open sizes are read from the inputs, or else from the latest tensor that has them."""
        self._holders |= {
            size: (tensor.name, axis) for axis, size in enumerate(tensor.open_sizes) if size and size.formula
        }

    def add(self, kind: str, inputs: Sequence[str], output: str, **attributes: Any) -> str:
        self.nodes.append(
            helper.make_node(kind, inputs, [output], self.unique(f"{kind}_{output}".replace("/", "_")), **attributes)
        )
        return output

    def constant(self, values: ArrayLike, dtype: str = "int64") -> str:
        """It is a node, since old files would have to list an initialiser among their inputs."""
        array = np.asarray(values, dtype)
        if (key := (dtype, array.shape, array.tobytes())) not in self._made:
            self._made[key] = self.add("Constant", [], self.unique("constant"), value=numpy_helper.from_array(array))
        return self._made[key]

    def spell(self, operator: Operator, tensors: Sequence[Tensor]) -> None:
        """Add an operator that a rewrite has made. It has TFLite's name, which for arithmetic differs only in case."""
        operands, output = [tensors[index] for index in operator.reads], tensors[operator.writes[0]].name
        if operator.kind == "CONCATENATION":
            self.add("Concat", list(map(self._named, operands)), output, axis=operator.options["axis"])
        elif operator.kind == "MEAN" and self._opset < _MEANS_BY_OPERANDS:
            self.add("ReduceMean", [self._named(operands[0])], output, axes=np.asarray(operands[1].values()).tolist())
        else:
            kind = "ReduceMean" if operator.kind == "MEAN" else operator.kind.title()
            self.add(kind, list(map(self._named, operands)), output)

    def _named(self, tensor: Tensor) -> str:
        """A new constant is made here. ONNX wants 64 bits for shapes and axes."""
        if tensor.storage is None or not tensor.storage.is_new or (values := tensor.values()) is None:
            return tensor.name
        return self.constant(values, "int64" if values.dtype.kind == "i" else tensor.dtype)

    def slice(self, source: Tensor, starts: Sequence[int], output: Tensor) -> None:
        """Along an open axis, the bounds are the same shares of whatever length it has."""
        axes = [axis for axis, size in enumerate(output.shape) if size != source.shape[axis]]
        if not axes:
            self.add("Identity", [source.name], output.name)
            return
        (axis,) = axes
        bounds = starts[axis], starts[axis] + output.shape[axis]
        if source.open_size(axis):
            start, end = (self._share(source, axis, bound) for bound in bounds)
            self.add("Slice", [source.name, start, end, self.constant(axes)], output.name)
        else:
            self._fixed_slice(source.name, axis, *bounds, output.name)

    def _fixed_slice(self, source: str, axis: int, start: int, end: int, output: str) -> str:
        if self._opset < _SLICES_BY_OPERANDS:
            return self.add("Slice", [source], output, starts=[start], ends=[end], axes=[axis])
        return self.add("Slice", [source, *(self.constant([number]) for number in (start, end, axis))], output)

    def _share(self, source: Tensor, axis: int, bound: int) -> str:
        if self._opset < _SLICES_BY_OPERANDS:
            raise CannotStayOpenError
        scaled = self._computed("Mul", self._length(source.name, axis), self.constant([bound]))
        return self._computed("Div", scaled, self.constant([source.shape[axis]]))

    def _length(self, tensor: str, axis: int) -> str:
        return self._computed("Gather", self._computed("Shape", tensor), self.constant([axis]))

    def _computed(self, kind: str, *inputs: str, **attributes: Any) -> str:
        if (kind, inputs) not in self._made:
            self._made[kind, inputs] = self.add(kind, inputs, self.unique("size"), **attributes)
        return self._made[kind, inputs]

    def shape(self, tensor: Tensor, stand_in: int | None = None, *, at_most_once: bool = False) -> str:
        """Return a tensor's shape, without reading the tensor. `stand_in` replaces a size that no other tensor has."""
        if not any(tensor.open_sizes):
            return self.constant(tensor.shape)
        places = [self._fed.get(size) or self._holders.get(size) if size else None for size in tensor.open_sizes]
        lacking = sum(size is not None and place is None for size, place in zip(tensor.open_sizes, places, strict=True))
        if lacking and (stand_in is None or (at_most_once and lacking > 1)):
            raise CannotStayOpenError
        sizes = (
            self._length(*place) if place else self.constant([(stand_in or 0) if size else fixed])
            for fixed, size, place in zip(tensor.shape, tensor.open_sizes, places, strict=True)
        )
        return self._computed("Concat", *sizes, axis=0)

    def measure(self, node: NodeProto, tensor: Tensor) -> None:
        """Do the work of a Shape or a Size whose tensor is no longer whole."""
        shape, bounds = self.shape(tensor), {attribute.name: attribute.i for attribute in node.attribute}
        if node.op_type == "Size":
            self.add("ReduceProd", [shape], node.output[0], keepdims=0)
        else:
            self._fixed_slice(shape, 0, bounds.get("start", 0), bounds.get("end", len(tensor.shape)), node.output[0])
