"""The nodes that become other tasks than in the delegate. Upstream: GpuModelBuilder in common/gpu_model_builder.cc."""

from collections.abc import Callable

from tensorplan.problem.layout import PIXEL_CHANNELS, Shape
from tensorplan.targets.gpu import expand
from tensorplan.targets.gpu.expand import Expansion, layout_of
from tensorplan.targets.gpu.values import Value, Window
from tensorplan.targets.litert_gpu.gpu_info import OpenClInfo

_ROWS_FOR_TWO_PASSES = 256  # of a softmax, for each compute unit


def _gpu(expansion: Expansion) -> OpenClInfo:
    assert isinstance(expansion.gpu, OpenClInfo)
    return expansion.gpu


def _rows(shape: Shape) -> int:
    return shape.b * shape.h * shape.w


def _softmax(expansion: Expansion) -> None:
    (source,), outputs = expansion.node.inputs, expansion.node.outputs
    if _rows(source.shape) < _ROWS_FOR_TWO_PASSES * expansion.gpu.device.compute_units:
        expansion.one_task()
        return
    sums = expansion.scratch_like(source, source.shape._replace(c=PIXEL_CHANNELS), "sums")
    expansion.task("sums", [source], [sums])
    expansion.task("", [source, sums], outputs)


def _reads_weights_in_place(expansion: Expansion, rows: int, ohwi: Shape) -> bool:
    """Upstream: IsFullyConnectedWeightsAreSpatialTensorSupported in common/kernels/fully_connected.h."""
    is_whole = ohwi.b % PIXEL_CHANNELS == ohwi.c % PIXEL_CHANNELS == 0 and ohwi.w == 1
    return is_whole and rows <= _gpu(expansion).most_rows_fully_connected


def _convolution(expansion: Expansion) -> None:
    node = expansion.node
    is_product = len(node.inputs) == 2 and node.window == Window()
    if is_product and _reads_weights_in_place(expansion, _rows(node.outputs[0].shape), node.inputs[1].shape):
        expansion.one_task()
    else:
        expansion.convolution()


def _batch_matmul(expansion: Expansion) -> None:
    node = expansion.node
    left, right = node.inputs
    left = _transposed(expansion, left) if "x" in node.axes else left
    if "y" in node.axes:
        if _reads_weights_in_place(expansion, left.shape.w, Shape(right.shape.w, right.shape.h, 1, right.shape.c)):
            expansion.task("", [left, right], node.outputs)
            return
        right = _transposed(expansion, right)
    expansion.with_runtime_weights(left, right, Shape(right.shape.c, *right.shape[:3]), node.outputs[0])


def _transposed(expansion: Expansion, matrices: Value) -> Value:
    b, h, w, c = matrices.shape
    result = expansion.scratch_like(matrices, Shape(b, h, c, w), "transposed input")
    expansion.task("transposing", [matrices], [result])
    return result


def _split(expansion: Expansion) -> None:
    """Split a few parts and the rest off at a time, since a kernel can have only so many arguments."""
    (rest,), parts = expansion.node.inputs, list(expansion.node.outputs)
    most = _gpu(expansion).most_parts(layout_of(rest).storage)
    while len(parts) > most:
        first, parts = parts[: most - 1], parts[most - 1 :]
        axis = next(
            (name for name, *sizes in zip("bhwc", rest.shape, parts[0].shape, strict=True) if len({*sizes}) > 1), "c"
        )
        shape = rest.shape._replace(**{axis: sum(getattr(part.shape, axis) for part in parts)})
        whole, rest = rest, expansion.scratch_like(rest, shape, f"last {len(parts)} parts")
        expansion.task(f"all but {len(parts)} parts", [whole], [*first, rest])
    expansion.task("", [rest], parts)


EXPANSIONS: dict[str, Callable[[Expansion], None]] = {
    **expand.EXPANSIONS,
    "BATCH_MATMUL": _batch_matmul,
    "CONV_2D": _convolution,
    "SOFTMAX": _softmax,
    "SPLIT": _split,
}
