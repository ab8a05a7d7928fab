"""Add tensors and operators to a subgraph."""

import hashlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from tensorplan.graph import Operator, Quantisation, Role, Storage, Subgraph, Tensor
from tensorplan.graph.labels import part_name
from tensorplan.graph.limits import dense_bytes
from tensorplan.graph.operators.windows import COLUMNS, ROWS

THE_REST = -1  # as a slice's size


class SubgraphBuilder:
    """The operators that it adds have TFLite's names, and another format's writer spells them in its own.

    `slices_by_runs` says for which results a STRIDED_SLICE is better than a SLICE.
    """

    def __init__(
        self, tensors: Sequence[Tensor] = (), slices_by_runs: Callable[[Tensor], bool] = lambda _: False
    ) -> None:
        self.tensors, self._slices_by_runs = list(tensors), slices_by_runs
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
        name, nbytes = part_name(whole.name, label), dense_bytes(shape, whole.dtype)
        if whole.role is Role.CONSTANT:  # it will be handed to a subgraph
            whole = replace(whole, role=Role.RUNTIME, storage=None, origin=None)
        open_sizes = (
            size._replace(formula="") if size and shape[axis] != whole.shape[axis] else size
            for axis, size in enumerate(whole.open_sizes)
        )
        return self.add(replace(whole, name=name, shape=shape, nbytes=nbytes, open_sizes=tuple(open_sizes)))

    def cut(self, constant: Tensor, axis: int, start: int, stop: int) -> int:
        """Add a part of a constant, with its share of the scales."""
        whole, quantisation = constant.values(), constant.quantisation
        assert whole is not None
        if quantisation is not None and len(quantisation.scales) > 1 and (quantisation.axis == axis or whole.ndim == 1):
            zero_points = np.broadcast_to(quantisation.zero_points, quantisation.scales.shape)[start:stop]
            quantisation = Quantisation(quantisation.scales[start:stop], zero_points, axis)
        return self.constant(whole.take(range(start, stop), axis), constant.dtype, quantisation)

    def constant(self, values: ArrayLike, dtype: str = "int32", quantisation: Quantisation | None = None) -> int:
        """Add a constant, unless an equal one was added. Every tensor costs TFLite Micro a few bytes."""
        array = np.asarray(values, np.dtype(dtype).newbyteorder("<"))
        storage = new_storage(array.tobytes())
        if (key := (storage, array.shape, dtype, quantisation)) not in self._constants:
            tensor = Tensor(f"constant_{len(self.tensors)}", array.shape, dtype, array.nbytes, Role.CONSTANT, storage)
            self._constants[key] = self.add(replace(tensor, quantisation=quantisation))
        return self._constants[key]

    def run(self, kind: str, inputs: Sequence[int], output: int, **options: Any) -> None:
        self.operators.append(Operator(kind, tuple(inputs), (output,), options))

    def slice(self, source: int, starts: Mapping[int, int], output: int) -> None:
        """Take the output's shape from these places, by axis. An open batch stays open."""
        whole, piece = self.tensors[source].shape, self.tensors[output]
        begin = [starts.get(axis, 0) for axis in range(len(whole))]
        if not self._slices_by_runs(piece):  # sizes are written out, since XNNPACK before LiteRT 2.4 takes no others
            size = [
                THE_REST if 0 in piece.open_axes and piece.shape[0] == whole[0] else piece.shape[0],
                *piece.shape[1:],
            ]
            self.run("SLICE", [source, self.constant(begin), self.constant(size)], output)
            return
        # With the whole axes masked, the end of one stripe is the same constant as the start of the next.
        uncut = [axis for axis, size in enumerate(whole) if piece.shape[axis] == size]
        end = [0 if axis in uncut else start + piece.shape[axis] for axis, start in enumerate(begin)]
        mask, bounds = sum(1 << axis for axis in uncut), map(self.constant, (begin, end, [1] * len(whole)))
        self.run("STRIDED_SLICE", [source, *bounds], output, begin_mask=mask, end_mask=mask)

    def padded(self, source: int, amounts: Sequence[tuple[int, int]]) -> int:
        """Pad an image's rows and columns with zeros, or with its zero point."""
        image = self.tensors[source]
        sizes = {axis: image.shape[axis] + sum(sides) for axis, sides in zip((ROWS, COLUMNS), amounts, strict=True)}
        output = self.part(image, "padded", sizes)
        self.run("PAD", [source, self.constant([(0, 0), *amounts, (0, 0)])], output)
        return output

    def join(self, pieces: Sequence[int], output: int, axis: int, most: int) -> None:
        """Concatenate the pieces, in groups first if there are more than `most`."""
        if len(pieces) == 1:
            self.slice(pieces[0], {}, output)
            return
        pieces, place = list(pieces), 0
        while len(pieces) > most:
            group = pieces[place : place + min(most, len(pieces) - most + 1)]
            pieces[place : place + len(group)] = [self.group(group, self.tensors[output], axis, most)]
            place = (place + 1) % (len(pieces) - 1)
        self.run("CONCATENATION", pieces, output, axis=axis)

    def group(self, pieces: Sequence[int], whole: Tensor, axis: int, most: int) -> int:
        """Concatenate some of the pieces of a tensor."""
        output = self.part(whole, "group", {axis: sum(self.tensors[piece].shape[axis] for piece in pieces)})
        self.join(pieces, output, axis, most)
        return output


def new_storage(data: bytes) -> Storage:
    """Return data that the file does not have yet. Equal data has equal Storage, and is written once."""
    return Storage(f"new {hashlib.sha256(data).hexdigest()}", len(data), np.frombuffer(data, np.uint8), is_new=True)
