"""Build operators on other shapes of their operands, with the reshapes around them."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from numpy.typing import NDArray

from tensorplan.graph import Operator, Role, Subgraph, Tensor
from tensorplan.graph.labels import part_name
from tensorplan.graph.limits import dense_bytes
from tensorplan.rewrites.builder import SubgraphBuilder

HIGHEST_RANK = 4
Shape = tuple[int, ...]


class NoFormError(Exception):
    """An operator has no such equal form."""


class ViewBuilder(SubgraphBuilder):
    """It reshapes the first tensor of a chain of reshapes, so that those in between are left unused."""

    def __init__(self, subgraph: Subgraph) -> None:
        super().__init__(subgraph.tensors)
        self._sources: dict[int, int] = {}  # by the result of a reshape
        self._views: dict[tuple[int, Shape], int] = {}
        self._halves: dict[int, int] = {}  # the fp16 constants, by what they are expanded to

    def remember(self, operators: Sequence[Operator]) -> None:
        """Let later operators use the results of these, which are there to stay."""
        for operator in operators:
            if operator.kind not in ("RESHAPE", "DEQUANTIZE") or not operator.reads or len(operator.writes) != 1:
                continue
            source, (result,) = self._sources.get(operator.reads[0], operator.reads[0]), operator.writes
            before, after = self.tensors[source], self.tensors[result]
            if operator.kind == "DEQUANTIZE":
                self._halves |= {result: source} if (before.role, before.dtype) == (Role.CONSTANT, "float16") else {}
            elif before.means_the_same_as(after) and len(before.shape) <= max(HIGHEST_RANK, len(after.shape)):
                self._sources[result] = source
                self._views.setdefault((source, after.shape), result)

    def shape(self, index: int) -> Shape:
        return self.tensors[index].shape

    def as_stored(self, index: int) -> Tensor:
        """Return a tensor, or the fp16 constant that it is expanded from."""
        return self.tensors[self._halves.get(index, index)]

    def values(self, index: int) -> NDArray[Any]:
        if (values := self.as_stored(index).values()) is None:
            raise NoFormError
        return values

    def is_constant(self, index: int) -> bool:
        return self.as_stored(index).role is Role.CONSTANT

    def with_values(self, index: int, values: NDArray[Any]) -> int:
        """Add a constant of a tensor's type."""
        tensor = self.tensors[index]
        if tensor.is_quantised_per_axis:
            raise NoFormError
        return self.constant(values, tensor.dtype, tensor.quantisation)

    def like(self, index: int, shape: Sequence[int]) -> int:
        """Add a computed tensor of another's type."""
        tensor, shape = self.tensors[index], tuple(map(int, shape))
        name, nbytes = part_name(tensor.name, "reshaped"), dense_bytes(shape, tensor.dtype)
        origin = tensor.origin if tensor.role is Role.RUNTIME else None
        return self.add(
            Tensor(name, shape, tensor.dtype, nbytes, Role.RUNTIME, None, (), tensor.quantisation, None, origin)
        )

    def viewed(self, index: int, shape: Sequence[int]) -> int:
        """Return a tensor that has the same elements in this shape."""
        source, shape = self._sources.get(index, index), tuple(shape)
        if math.prod(shape) != self.tensors[index].elements:
            raise NoFormError
        if self.shape(index) == shape:
            return index
        if self.is_constant(source):
            return self.with_values(source, self.values(source).reshape(shape))
        if self.shape(source) == shape or (source, shape) in self._views:
            return source if self.shape(source) == shape else self._views[source, shape]
        self.reshape(source, result := self.like(index, shape))
        return result

    def reshape(self, source: int, result: int) -> None:
        self.run("RESHAPE", [self._sources.get(source, source), self.constant(self.shape(result))], result)

    def compute(self, operator: Operator, inputs: Sequence[int | None], shape: Sequence[int], **options: Any) -> None:
        """Run an operator of one output on these inputs, which gives this shape, and reshape that to its own."""
        (output,) = operator.writes
        if math.prod(shape) != self.tensors[output].elements:
            raise NoFormError
        result = output if tuple(shape) == self.shape(output) else self.like(output, shape)
        changed = replace(operator, inputs=tuple(inputs), outputs=(result,), options={**operator.options, **options})
        self.operators.append(changed)
        if result != output:
            self.reshape(result, output)


def grouped(shape: Shape, may_join: Callable[[int, int], bool], most: int = HIGHEST_RANK) -> list[list[int]]:
    """Return at most so many groups of neighbouring axes, each of which can be taken for one axis.

    Axes of size 1 are left out if they must be. Then the first axes are joined, since a GPU packs the last one.
    """
    groups = [[axis] for axis, size in enumerate(shape) if size != 1 or len(shape) <= most]
    while len(groups) > most:
        pairs = (place for place in range(len(groups) - 1) if may_join(groups[place][-1], groups[place + 1][0]))
        if (place := next(pairs, None)) is None:
            raise NoFormError
        groups[place : place + 2] = [groups[place] + groups[place + 1]]
    return groups


def joined(shape: Sequence[int], groups: Sequence[Sequence[int]], rank: int = HIGHEST_RANK) -> Shape:
    """Return the shape with one axis for each group, after as many of size 1 as make this rank."""
    return widened(tuple(math.prod(shape[axis] for axis in group) for group in groups), rank)


def widened(shape: Sequence[int], rank: int) -> Shape:
    return (1,) * (rank - len(shape)) + tuple(shape)
