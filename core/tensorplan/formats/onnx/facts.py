"""What is known about a tensor before the model runs."""

import math
from collections.abc import Callable, Sequence
from copy import copy
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from onnx import TensorProto, TypeProto, helper, numpy_helper

Dimensions = tuple[int | None, ...]
Array = NDArray[Any]

MOST_FOLDED_ELEMENTS = 2**16
_MOST_EXTERNAL_ELEMENTS = 64  # enough for a shape, and too few for weights
_DTYPES = {code: name.lower() for name, code in TensorProto.DataType.items()} | {
    TensorProto.FLOAT: "float32",
    TensorProto.DOUBLE: "float64",
}


@dataclass(eq=False)
class LazyValue:
    """A small tensor whose elements are computed only on request. Few are ever asked for."""

    compute: Callable[..., Array]  # from the values of `needs`
    needs: Sequence["LazyValue"] = ()
    is_done: bool = False
    result: Array | None = field(default=None, repr=False)

    def value(self) -> Array | None:
        """Return the elements, or None if the computation fails. There is no recursion, since chains can be long."""
        stack: list[LazyValue] = [self]
        while stack:
            if waiting := [need for need in stack[-1].needs if not need.is_done]:
                stack += waiting
            else:
                stack.pop()._finish()
        return self.result

    def _finish(self) -> None:
        arguments = [need.result for need in self.needs]
        if not self.is_done and all(argument is not None for argument in arguments):
            try:
                with np.errstate(all="ignore"):
                    self.result = self.compute(*arguments)
            except Exception:  # the reference kernels raise all sorts; what depends on the value stays unknown
                self.result = None
        self.is_done = True


@dataclass(frozen=True)
class TensorFacts:
    element: int = TensorProto.UNDEFINED
    dimensions: Dimensions | None = None  # None if even the rank is unknown
    container: TypeProto | None = None  # the whole type of a sequence, map or optional
    lazy_value: LazyValue | None = None
    is_stored: bool = False  # the file holds it, or names the file that does
    is_constant: bool = False  # no input of the model reaches it
    is_sampled: bool = False  # its shape is that of one run, or follows from such a shape

    @classmethod
    def of_type(cls, proto: TypeProto) -> Self:
        if not proto.HasField("tensor_type"):
            return cls(container=proto if proto.WhichOneof("value") else None)
        tensor = proto.tensor_type
        sizes = tuple(
            dimension.dim_value if dimension.HasField("dim_value") else None for dimension in tensor.shape.dim
        )
        return cls(tensor.elem_type, sizes if tensor.HasField("shape") else None)

    @classmethod
    def of_tensor(cls, tensor: TensorProto, folder: Path) -> Self:
        """Describe a stored tensor. `folder` is the model's, where its external data lies."""
        most = _MOST_EXTERNAL_ELEMENTS if tensor.data_location == TensorProto.EXTERNAL else MOST_FOLDED_ELEMENTS
        lazy_value = LazyValue(lambda: _elements(tensor, folder)) if math.prod(tensor.dims) <= most else None
        return cls(tensor.data_type, tuple(tensor.dims), lazy_value=lazy_value, is_stored=True, is_constant=True)

    @classmethod
    def of_array(cls, array: Array) -> Self:
        return cls(helper.np_dtype_to_tensor_dtype(array.dtype), array.shape, lazy_value=LazyValue(lambda: array))

    @classmethod
    def of_shape(cls, shape: tuple[int, ...], dtype: str) -> Self:
        return cls(next((code for code, name in _DTYPES.items() if name == dtype), TensorProto.UNDEFINED), shape)

    @property
    def shape(self) -> tuple[int, ...] | None:
        """The shape, or None unless every dimension is known."""
        if self.dimensions is None or None in self.dimensions or not self.element:
            return None
        return tuple(size or 0 for size in self.dimensions)

    @property
    def dtype(self) -> str:
        return "sequence" if self.container else _DTYPES.get(self.element, str(self.element))

    @property
    def proto(self) -> TypeProto:
        return self.container or helper.make_tensor_type_proto(self.element, self.dimensions)

    def value(self) -> Array | None:
        return self.lazy_value.value() if self.lazy_value else None

    def number(self) -> int | None:
        """Return the value of a count or a condition."""
        value = self.value()
        return None if value is None or value.size != 1 else int(value.item())

    def shared_with(self, other: "TensorFacts") -> "TensorFacts":
        """Return what holds for a tensor that is one or the other."""
        if self.container or other.container:
            return TensorFacts(container=self.container if self.container == other.container else None)
        if self.dimensions is None or other.dimensions is None or len(self.dimensions) != len(other.dimensions):
            return TensorFacts(self.element)
        pairs = zip(self.dimensions, other.dimensions, strict=True)
        return TensorFacts(self.element, tuple(own if own == theirs else None for own, theirs in pairs))


def _elements(tensor: TensorProto, folder: Path) -> Array:
    if tensor.data_location == TensorProto.EXTERNAL:  # read what the shape needs, whatever length the file states
        nbytes = max(math.prod(tensor.dims), 0) * helper.tensor_dtype_to_np_dtype(tensor.data_type).itemsize
        tensor = copy(tensor)
        tensor.external_data.add(key="length", value=str(nbytes))
    return numpy_helper.to_array(tensor, str(folder))
