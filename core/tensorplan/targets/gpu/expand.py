"""Nodes to tasks. Most are one task; the rules here make several, with scratch values between them."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from itertools import count

from tensorplan._support.integers import round_up
from tensorplan.problem.layout import PIXEL_CHANNELS, Layout, Shape, StorageType
from tensorplan.targets.gpu.gpu_info import GpuInfo
from tensorplan.targets.gpu.values import Node, Value, ValueGraph, Window

_WINOGRAD_TILE, _WINOGRAD_ROWS = 4, 36


def expand(
    graph: ValueGraph, gpu: GpuInfo, first_scratch_id: int, rules: Mapping[str, Callable[["Expansion"], None]]
) -> list[int]:
    """Give every value a layout, replace nodes by their tasks, and return the operators whose scratch is uncertain.

    Upstream: ReserveGraphTensors and ConvertOperations in common/gpu_model.cc.
    """
    for value in graph.values:
        storage = gpu.first_choice(value.shape, value.element)
        value.layout, value.fallback = gpu.with_fallback(value.shape, storage, value.element)
    graph.ids = count(first_scratch_id)
    written_by: dict[Value, int] = {}
    uncertain = []
    for place, node in enumerate(graph):
        _put_latest_input_first(node, written_by)
        written_by |= dict.fromkeys(node.outputs, place)
        expansion = Expansion(graph, gpu, node)
        rules.get(node.kind, Expansion.one_task)(expansion)
        graph.remove(node)
        for task in expansion.tasks:
            graph.append(task)
        if expansion.is_uncertain:
            uncertain.append(node.operators[0])
    return uncertain


def _put_latest_input_first(node: Node, written_by: dict[Value, int]) -> None:
    """Move the input that is written last to slot 0, since only that slot can be linked to the task that writes it.

    Upstream: IsAssociativeLinkableOp and ConvertOperations in common/gpu_model.cc.
    """
    if node.kind not in ("ADD", "MUL"):
        return
    inputs, result = node.inputs, node.outputs[0].shape
    if not any(size == 1 != full for value in inputs for size, full in zip(value.shape, result, strict=True)):
        latest = max(range(len(inputs)), key=lambda slot: written_by.get(inputs[slot], -1))
        inputs[0], inputs[latest] = inputs[latest], inputs[0]


def layout_of(value: Value) -> Layout:
    assert value.layout is not None
    return value.layout


class Expansion:
    """Builds the tasks of one node. Upstream: GPUOperationFromNodePart0 in common/selectors/operation_selector.cc."""

    def __init__(self, graph: ValueGraph, gpu: GpuInfo, node: Node) -> None:
        self._graph, self.gpu, self.node = graph, gpu, node
        self.tasks: list[Node] = []
        self.is_uncertain = False

    def one_task(self) -> None:
        self.tasks.append(self.node)

    def convolution(self) -> None:
        source, *weights = self.node.inputs
        if weights:
            self.with_runtime_weights(source, weights[0], weights[0].shape, self.node.outputs[0])
        elif not self._winograd(source, self.node.outputs[0]):
            self.one_task()

    def transposed_convolution(self) -> None:
        source, *weights = self.node.inputs
        if not weights:
            self.one_task()
            return
        self.is_uncertain = True
        converted = self._weights_buffer(weights[0].shape, group=1)
        self.task("weights", weights, converted)
        self.task("", [source, *converted], self.node.outputs)

    def batch_matmul(self) -> None:
        """Run the product as a convolution. That knows no batch, so the batch is folded into the height."""
        (left, right), (result,) = self.node.inputs, self.node.outputs
        weights = Shape(right.shape.c, *right.shape[:3])
        if result.shape.b == 1:
            self.with_runtime_weights(left, right, weights, result)
            return
        flat_left, flat_result = (
            self.scratch_like(value, Shape(1, value.shape.b * value.shape.h, *value.shape[2:]), purpose)
            for value, purpose in ((left, "input without batch"), (result, "output without batch"))
        )
        self.task("input", [left], [flat_left])
        self.with_runtime_weights(flat_left, right, weights, flat_result)
        self.task("output", [flat_result], [result])

    def concatenation(self) -> None:
        """Join a long list in rounds, since a kernel can have only so many arguments."""
        most = self.gpu.most_joined
        parts, (result,), axis = self.node.inputs, self.node.outputs, self.node.axes
        so_far: list[Value] = []
        for start in range(0, len(parts), most):
            inputs = so_far + parts[start : start + most]
            so_far = [result]
            if start + most < len(parts):
                shape = parts[0].shape._replace(**{axis: sum(getattr(value.shape, axis) for value in inputs)})
                so_far = [self.scratch_like(result, shape, f"first {start + most} parts")]
            self.task(f"from part {start}" if len(parts) > most else "", inputs, so_far)
        if not parts:
            self.one_task()

    def split(self) -> None:
        if self.gpu.vendor != "mali":
            self.one_task()
            return
        for number, part in enumerate(self.node.outputs):
            self.task(f"part {number}", self.node.inputs, [part])

    def _winograd(self, source: Value, result: Value) -> bool:
        """Try to run a 3×3 convolution by Winograd's method, and say whether that was done.

        Upstream: WinogradFromNode.
        """
        tiles = -(-result.shape.h // _WINOGRAD_TILE) * -(-result.shape.w // _WINOGRAD_TILE)
        is_suitable = self.node.window._replace(is_padded=False) == Window(size=(3, 3))
        if not is_suitable or not self.gpu.favours_winograd(tiles, source.shape, result.shape):
            return False
        shapes = [Shape(source.shape.b, _WINOGRAD_ROWS, tiles, value.shape.c) for value in (source, result)]
        choices = [
            self.gpu.with_fallback(shape, self.gpu.storage_beside(layout_of(source)), source.element)
            for shape in shapes
        ]
        if any(self.gpu.unsupported_reason(layout) for layout, _ in choices):
            return False
        before = self.scratch(shapes[0], "Winograd input", *choices[0])
        after = self.scratch(shapes[1], "Winograd output", *choices[1])
        self.task("Winograd input", [source], [before])
        self.task("", [before], [after])
        self.task("Winograd output", [after], [result])
        return True

    def with_runtime_weights(self, source: Value, weights: Value, ohwi: Shape, result: Value) -> None:
        """Convert the weights in a task of their own, and then convolve. Upstream: AddDynamicConv."""
        group = self.gpu.slices_per_group(result.shape)
        self.is_uncertain = group is None
        convert = self._weights_textures if self.gpu.vendor == "adreno" else self._weights_buffer
        converted = convert(ohwi, group or 1)
        self.task("weights", [weights], converted)
        self.task("", [source, *converted], [result])

    def _weights_buffer(self, ohwi: Shape, group: int) -> list[Value]:
        elements = round_up(ohwi.c, PIXEL_CHANNELS) * round_up(ohwi.b, PIXEL_CHANNELS * group) * ohwi.h * ohwi.w
        shape = Shape(1, 1, 1, elements)
        return [self.scratch(shape, "converted weights", self.gpu.layout(shape, StorageType.BUFFER, None))]

    def _weights_textures(self, ohwi: Shape, group: int) -> list[Value]:
        shape = Shape(1, ohwi.slices * ohwi.h * ohwi.w, round_up(-(-ohwi.b // PIXEL_CHANNELS), group), PIXEL_CHANNELS)
        layout = self.gpu.layout(shape, StorageType.TEXTURE_2D, None)
        return [self.scratch(shape, f"converted weights {number}", layout) for number in range(PIXEL_CHANNELS)]

    def scratch_like(self, model: Value, shape: Shape, purpose: str) -> Value:
        storage = self.gpu.storage_beside(layout_of(model))
        if self.gpu.checks_scratch:
            return self.scratch(shape, purpose, *self.gpu.with_fallback(shape, storage, model.element))
        return self.scratch(shape, purpose, self.gpu.layout(shape, storage, model.element))

    def scratch(self, shape: Shape, purpose: str, layout: Layout, fallback: str = "") -> Value:
        operator = self.node.operators[0]
        return Value(next(self._graph.ids), shape, purpose=purpose, operator=operator, layout=layout, fallback=fallback)

    def task(self, step: str, inputs: list[Value], outputs: list[Value]) -> None:
        node = self.node
        self.tasks.append(replace(node, inputs=[*inputs], outputs=[*outputs], operators=[*node.operators], step=step))


EXPANSIONS: dict[str, Callable[[Expansion], None]] = {
    "BATCH_MATMUL": Expansion.batch_matmul,
    "CONCATENATION": Expansion.concatenation,
    "CONV_2D": Expansion.convolution,
    "SPLIT": Expansion.split,
    "TRANSPOSE_CONV": Expansion.transposed_convolution,
}
