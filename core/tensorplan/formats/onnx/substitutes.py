"""Where onnxruntime goes beyond ONNX's rules: a standard node for which those rules give the same shapes."""

from collections import defaultdict
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
from onnx import NodeProto, TensorProto, helper

from tensorplan.formats.onnx.facts import Array, LazyValue, TensorFacts

Inputs = Mapping[str, TensorFacts]


class Substitute(NamedTuple):
    node: NodeProto
    inputs: Inputs
    restore: Callable[[TensorFacts], TensorFacts] = lambda fact: fact  # turns its outputs into those of the real node


class _Like(NamedTuple):
    """An operator that is a standard one in another type, or with an activation behind it."""

    kind: str
    slots: tuple[int, ...]  # of the standard operator's inputs
    typed_by: int | None = None  # the slot of the input whose type the output has; without it, floats


_LIKE = {
    "DynamicQuantizeLSTM": _Like("LSTM", (0, 1, 2)),
    "DynamicQuantizeMatMul": _Like("MatMul", (0, 1)),
    "FusedConv": _Like("Conv", (0, 1)),
    "FusedGemm": _Like("Gemm", (0, 1, 2)),
    "MatMulIntegerToFloat": _Like("MatMul", (0, 1)),
    "QGemm": _Like("Gemm", (0, 3), typed_by=8),
    "QLinearAveragePool": _Like("AveragePool", (0,), typed_by=0),
    "QLinearGlobalAveragePool": _Like("GlobalAveragePool", (0,), typed_by=0),
}
_OWN_ATTRIBUTES = ("activation", "channels_last")


def as_standard(node: NodeProto, inputs: Inputs) -> Substitute:
    if node.domain == "com.microsoft" and node.op_type in _LIKE:
        return _standard_like(node, inputs, _LIKE[node.op_type])
    if node.op_type in _INPUTS_AS_RUN:
        return Substitute(node, {**inputs, **_INPUTS_AS_RUN[node.op_type](node, inputs)})
    return Substitute(node, inputs)


def _standard_like(node: NodeProto, inputs: Inputs, like: _Like) -> Substitute:
    names = dict(enumerate(node.input))
    standard = helper.make_node(like.kind, [names[slot] for slot in like.slots if slot in names], node.output)
    standard.attribute.extend(
        attribute for attribute in node.attribute if not attribute.name.startswith(_OWN_ATTRIBUTES)
    )
    is_half = any(fact.element == TensorProto.FLOAT16 for fact in inputs.values())
    real = TensorProto.FLOAT16 if is_half else TensorProto.FLOAT
    model = names.get(like.typed_by) if like.typed_by is not None else None
    turn = int(any(attribute.name == "channels_last" and attribute.i for attribute in node.attribute))
    operands = {name: _recast(inputs[name], real, turn) for name in standard.input if name}
    return Substitute(
        standard, operands, partial(_recast, element=inputs[model].element if model else real, turn=-turn)
    )


def _recast(fact: TensorFacts, element: int, turn: int) -> TensorFacts:
    """Change a tensor's type and order. A `turn` of 1 moves channels from the last axis to the second, and -1 back."""
    sizes = fact.dimensions
    return TensorFacts(element, sizes and (sizes[0], *sizes[1:][-turn:], *sizes[1:][:-turn]))


def _scalar_bounds(node: NodeProto, inputs: Inputs) -> Inputs:
    """onnxruntime takes a list of one number for a bound of a range."""
    return {
        name: TensorFacts(
            fact.element,
            (),
            lazy_value=fact.lazy_value and LazyValue(lambda value: value.reshape(()), [fact.lazy_value]),
        )
        for name, fact in inputs.items()
        if fact.shape == (1,)
    }


def _real_signal(node: NodeProto, inputs: Inputs) -> Inputs:
    """onnxruntime takes a signal without the last axis, which tells real numbers from complex ones."""
    signal = inputs[node.input[0]]
    if signal.dimensions is None or len(signal.dimensions) != 2:
        return {}
    return {node.input[0]: TensorFacts(signal.element, (*signal.dimensions, 1))}


def _broadcast_labels(node: NodeProto, inputs: Inputs) -> Inputs:
    """ONNX's rule for Einsum takes the first size that it sees for a label, even if that is a 1 to be broadcast."""
    terms = helper.get_node_attr_value(node, "equation").decode().replace(" ", "").partition("->")[0].split(",")
    shapes = {name: list(fact.dimensions) for name, fact in inputs.items() if fact.dimensions is not None}
    places = defaultdict(list)
    for name, term in zip(node.input, terms, strict=False):
        before, _, after = term.partition("...")
        if name in shapes and len(before + after) <= len(shapes[name]):
            for axis, label in (*enumerate(before), *enumerate(after, start=-len(after))):
                places[label].append((shapes[name], axis))
    for labelled in places.values():
        broadcast = next((shape[axis] for shape, axis in labelled if shape[axis] != 1), 1)
        for shape, axis in labelled:
            shape[axis] = broadcast if shape[axis] == 1 else shape[axis]
    return {name: TensorFacts(inputs[name].element, tuple(shape)) for name, shape in shapes.items()}


def _scales_as_run(node: NodeProto, inputs: Inputs) -> Inputs:
    """onnxruntime multiplies in 32 bits, where 10 × 0.7 is 7, and ONNX in 64, where it falls just short."""
    name = node.input[:3][-1]
    shape = inputs[node.input[0]].shape
    if len(node.input) < 2 or not name or not (lazy_value := inputs[name].lazy_value) or shape is None:
        return {}
    axes = next((attribute.ints for attribute in node.attribute if attribute.name == "axes"), range(len(shape)))

    def nudged(scales: Array) -> Array:
        sizes = np.array([shape[axis] for axis in axes][: len(scales)], np.float32)
        falls_short = np.floor(sizes * scales) > np.floor(sizes.astype(np.float64) * scales)
        return np.where(falls_short, np.nextafter(scales, np.float32(np.inf)), scales)

    return {name: replace(inputs[name], lazy_value=LazyValue(nudged, [lazy_value]))}


_INPUTS_AS_RUN = {
    "Einsum": _broadcast_labels,
    "Range": _scalar_bounds,
    "Resize": _scales_as_run,
    "STFT": _real_signal,
    "Upsample": _scales_as_run,
}
