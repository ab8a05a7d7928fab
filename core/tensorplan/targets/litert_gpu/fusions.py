"""Patterns of several nodes for which ML Drift has one kernel, and the delegate has not or does not use it."""

import math
from typing import NamedTuple

from tensorplan.problem.layout import PIXEL_CHANNELS, StorageType
from tensorplan.targets.gpu import fusions
from tensorplan.targets.gpu import kinds as shared
from tensorplan.targets.gpu.gpu_info import GpuInfo
from tensorplan.targets.gpu.values import Node, ValueGraph, Window

_CONVOLUTIONS = frozenset({"CONV_2D", "DEPTHWISE_CONV_2D"})
_ACTIVATIONS = shared.UNARY | shared.RELUS | {"HARD_SWISH", "PRELU"}
_BUSY_MALI = 1536  # pixels for each compute unit. With fewer, a Mali runs the layers apart


def _fuse_sum_into_reduction(graph: ValueGraph, add: Node, gpu: GpuInfo) -> None:
    """Upstream: TryAddThenReduce in common/kernels/reduce_parser.cc."""
    if add.kind == "ADD" and len(add.inputs) == 2 and add.inputs[0].shape == add.inputs[1].shape:
        for reduction in fusions.chain(add, shared.REDUCTIONS):
            graph.merge(add, reduction, inputs=add.inputs, outputs=reduction.outputs)
            add.kind = reduction.kind


class _Thin(NamedTuple):
    """How small the layers of one fused kernel must be."""

    depthwise_channels: int
    filters: int
    weights: int  # of one convolution
    convolutions: int
    nbytes: int  # of all weights


def _thin_limits(gpu: GpuInfo) -> _Thin | None:
    """Upstream: ThinPointwiseFuser::IsNodeSupported. Whether a PowerVR is new enough for it is not known here."""
    is_half, generation = gpu.precision == "fp16", gpu.identity.mali_generation
    if gpu.vendor == "mali":
        if not is_half or generation == "Midgard" or gpu.storage is StorageType.BUFFER:
            return None
        return _Thin(16, 16, 256, 1, 1024) if generation == "Bifrost" else _Thin(16, 32, 1024, 3, 3072)
    if gpu.vendor in ("apple", "intel"):
        return _Thin(16, 16, 256, 3, 2048) if is_half else _Thin(16, 8, 128, 3, 2048)
    if gpu.vendor in ("adreno", "amd", "nvidia"):
        total = (1, 1024) if gpu.vendor == "amd" else (3, 3072)
        return _Thin(32, 32, 1024, *total) if is_half else _Thin(16, 32, 512, *total)
    return None


def _fuse_thin_convolutions(graph: ValueGraph, first: Node, gpu: GpuInfo) -> None:
    """Fuse a convolution of few channels with the pointwise ones and the activations that follow it.

    Upstream: TryThinPointwiseFuser in common/kernels/special/thin_pointwise_fuser.cc. Its sums with other tensors in
    the middle of such a chain are left out.
    """
    if first.kind not in _CONVOLUTIONS or (limits := _thin_limits(gpu)) is None:
        return
    nodes, layers, nbytes = list[Node](), list[Node](), 0
    node: Node | None = first
    while node and len(node.inputs) == 1 and node.kind in _CONVOLUTIONS | _ACTIVATIONS:
        if node.kind in _CONVOLUTIONS:
            nbytes += _weights(node) * (2 if gpu.precision == "fp16" else 4)
            count = sum(layer.kind == "CONV_2D" for layer in (*layers, node))
            if not _is_thin(node, limits, is_first=not nodes) or count > limits.convolutions or nbytes > limits.nbytes:
                break
            layers.append(node)
        nodes.append(node)
        node = node.outputs[0].only_reader
    if len(layers) < 2:
        return
    b, h, w, _ = shape = layers[-1].outputs[0].shape
    if gpu.vendor != "mali" or shape.slices < 2 or b * h * w * shape.slices > _BUSY_MALI * gpu.device.compute_units:
        graph.merge(*nodes[: nodes.index(layers[-1]) + 1], inputs=first.inputs, outputs=layers[-1].outputs)
        first.kind = "THIN_CONVOLUTIONS"


def _weights(layer: Node) -> int:
    """Return their number with the bias, once the channels are padded."""
    source, result = (PIXEL_CHANNELS * value.shape.slices for value in (*layer.inputs, *layer.outputs))
    return result * (math.prod(layer.window.size) * (source if layer.kind == "CONV_2D" else 1) + 1)


def _is_thin(layer: Node, limits: _Thin, *, is_first: bool) -> bool:
    source, result = (value.shape.c for value in (*layer.inputs, *layer.outputs))
    taps = math.prod(layer.window.size)
    if layer.kind == "CONV_2D":
        is_plain = layer.window.groups == 1 if is_first else layer.window == Window()
        return is_plain and result <= limits.filters and source * taps * result <= limits.weights
    return is_first and source == result and source * max(taps, 9) <= 9 * limits.depthwise_channels


FUSIONS: tuple[fusions.Fusion, ...] = (_fuse_thin_convolutions, *fusions.FUSIONS, _fuse_sum_into_reduction)
