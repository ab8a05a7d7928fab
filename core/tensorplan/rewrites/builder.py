"""Add tensors and operators to a subgraph."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from tensorplan.graph import Operator, Quantisation, Role, Storage, Subgraph, Tensor
from tensorplan.graph.limits import dense_bytes
from tensorplan.graph.operators.windows import ROWS

THE_REST = -1  # as a slice's size
_LONGEST_NAME = 48  # converters' names run to kilobytes, and every stripe would repeat them in flash


class SubgraphBuilder:
    def __init__(self, tensors: Sequence[Tensor] = ()) -> None:
        self.tensors = list(tensors)
        self.operators: list[Operator] = []
        self._constants: dict[tuple[object, ...], int] = {}
        self._names = {tensor.name for tensor in tensors}

    def subgraph(self, name: str, inputs: Sequence[int], outputs: Sequence[int]) -> Subgraph:
        return Subgraph(name, tuple(self.tensors), tuple(self.operators), tuple(inputs), tuple(outputs))

    def add(self, tensor: Tensor) -> int:
        name, count = tensor.name, 1
        while name in self._names:
            name = f"{tensor.name}_{(count := count + 1)}"
        self._names.add(name)
        self.tensors.append(replace(tensor, name=name))
        return len(self.tensors) - 1

    def part(self, whole: Tensor, label: str, sizes: Mapping[int, int]) -> int:
        """Add a tensor like `whole`, but with these sizes along some axes."""
        shape = tuple(sizes.get(axis, size) for axis, size in enumerate(whole.shape))
        name, nbytes = f"{whole.name[-_LONGEST_NAME:]}/{label}", dense_bytes(shape, whole.dtype)
        return self.add(replace(whole, name=name, shape=shape, nbytes=nbytes))

    def constant(self, values: ArrayLike, dtype: str = "int32", quantisation: Quantisation | None = None) -> int:
        """Add a constant, unless an equal one was added. Every tensor costs TFLite Micro a few bytes."""
        array = np.asarray(values, np.dtype(dtype).newbyteorder("<"))
        key = array.tobytes(), array.shape, dtype, quantisation
        if key not in self._constants:
            storage = new_storage(array.tobytes())
            tensor = Tensor(f"constant_{len(self.tensors)}", array.shape, dtype, array.nbytes, Role.CONSTANT, storage)
            self._constants[key] = self.add(replace(tensor, quantisation=quantisation))
        return self._constants[key]

    def run(self, kind: str, inputs: Sequence[int], output: int, **options: Any) -> None:
        self.operators.append(Operator(kind, tuple(inputs), (output,), options))

    def slice_rows(self, source: int, start: int, output: int) -> None:
        """Sizes are written out, since XNNPACK before LiteRT 2.4 takes no other SLICE. An open batch stays open."""
        piece = self.tensors[output]
        size = [THE_REST if 0 in piece.open_axes else piece.shape[0], *piece.shape[ROWS:]]
        begin = [start * (axis == ROWS) for axis in range(len(size))]
        self.run("SLICE", [source, self.constant(begin), self.constant(size)], output)

    def join(self, pieces: Sequence[int], output: int, axis: int, most: int) -> None:
        """Concatenate the pieces, in groups first if there are more than `most`."""
        if len(pieces) == 1:
            self.slice_rows(pieces[0], 0, output)
            return
        pieces, place = list(pieces), 0
        while len(pieces) > most:
            group = pieces[place : place + min(most, len(pieces) - most + 1)]
            pieces[place : place + len(group)] = [self.group(group, self.tensors[output], axis)]
            place = (place + 1) % (len(pieces) - 1)
        self.run("CONCATENATION", pieces, output, axis=axis)

    def group(self, pieces: Sequence[int], whole: Tensor, axis: int) -> int:
        """Concatenate some of the pieces of a tensor."""
        output = self.part(whole, "group", {axis: sum(self.tensors[piece].shape[axis] for piece in pieces)})
        self.run("CONCATENATION", pieces, output, axis=axis)
        return output


def new_storage(data: bytes) -> Storage:
    """Return data that the file does not have yet. Equal data has equal Storage, and is written once."""
    return Storage(f"new {hashlib.sha256(data).hexdigest()}", len(data), np.frombuffer(data, np.uint8), is_new=True)
