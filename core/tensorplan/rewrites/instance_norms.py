"""An InstanceNormalization in two halves: its statistics, which split by channels, and their use, which splits by rows.

The statistics end in one tensor. A runtime that chooses its own order would otherwise finish all the means before the
first variance, and hold every part of the input until then.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from tensorplan.graph import Operator, Subgraph
from tensorplan.graph.labels import part_name
from tensorplan.graph.limits import dense_bytes
from tensorplan.graph.operators.onnx_rules import FIRST_SPATIAL
from tensorplan.rewrites.builder import SubgraphBuilder

_USUAL_EPSILON = 1e-5


def is_instance_norm(subgraph: Subgraph, operator: Operator) -> bool:
    is_whole = operator.kind == "InstanceNormalization" and len(operator.reads) == 3
    return is_whole and subgraph.tensors[operator.reads[0]].dtype == "float32"


class OpenedNorm:
    def __init__(self, builder: SubgraphBuilder, norm: Operator) -> None:
        self._builder, self._norm, self._result = builder, norm, builder.tensors[norm.writes[0]]
        self._spatial = range(FIRST_SPATIAL, len(self._result.shape))
        self._reduced = (*self._result.shape[:FIRST_SPATIAL], *(1 for _ in self._spatial))

    def add_statistics(self, source: int) -> int:
        """Return a tensor with the mean and the variance of each channel, side by side."""
        axes, whole = self._builder.constant(self._spatial), self._result.shape
        mean = self._run("MEAN", [source, axes], "mean", self._reduced, keep_dims=True)
        deviation = self._run("SUB", [source, mean], "deviation", whole)
        squared = self._run("MUL", [deviation, deviation], "squared", whole)
        variance = self._run("MEAN", [squared, axes], "variance", self._reduced, keep_dims=True)
        return self._run("CONCATENATION", [mean, variance], "statistics", (*self._reduced[:-1], 2), axis=len(whole) - 1)

    def add_result(self, statistics: int) -> None:
        builder, (source, *parameters), small = self._builder, self._norm.reads, self._reduced
        scale, bias = map(self._by_channel, parameters)
        mean, variance = (self._tensor(label, small) for label in ("mean", "variance"))
        for place, statistic in enumerate((mean, variance)):
            builder.slice(statistics, {len(small) - 1: place}, statistic)
        epsilon = builder.constant(self._norm.options.get("epsilon", _USUAL_EPSILON), "float32")
        spread = self._run("SQRT", [self._run("ADD", [variance, epsilon], "variance", small)], "spread", small)
        factor = self._run("DIV", [scale, spread], "factor", small)
        deviation = self._run("SUB", [source, mean], "deviation", self._result.shape)
        scaled = self._run("MUL", [deviation, factor], "scaled", self._result.shape)
        builder.run("ADD", [scaled, bias], self._norm.writes[0])

    def _by_channel(self, parameter: int) -> int:
        shape = (1, *self._reduced[1:])
        result = self._run("RESHAPE", [parameter, self._builder.constant(shape)], "parameter", shape)
        self._builder.tensors[result] = replace(self._builder.tensors[result], open_sizes=(), open_axes=())
        return result

    def _run(self, kind: str, inputs: Sequence[int], label: str, shape: tuple[int, ...], **options: Any) -> int:
        self._builder.run(kind, inputs, output := self._tensor(label, shape), **options)
        return output

    def _tensor(self, label: str, shape: tuple[int, ...]) -> int:
        """An axis that was reduced is no longer open."""
        like, kept = self._result, len(shape) if shape == self._result.shape else FIRST_SPATIAL
        return self._builder.add(
            replace(
                like,
                name=part_name(like.name, label),
                shape=shape,
                nbytes=dense_bytes(shape, like.dtype),
                open_axes=tuple(axis for axis in like.open_axes if axis < kept),
                open_sizes=tuple(size if axis < kept else None for axis, size in enumerate(like.open_sizes)),
            )
        )
