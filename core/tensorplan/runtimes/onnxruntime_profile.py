"""Pair onnxruntime's profile, which has the shapes, with the graph that it saved, which has the tensors' names."""

import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import onnx

from tensorplan.runtimes.onnx_files import all_nodes
from tensorplan.runtimes.protocol import Profile, ProfiledNode, ProfiledTensor

_Event = Mapping[str, Any]
_DTYPES = {"float": "float32", "double": "float64", "mlfloat16": "float16"}
_EVENT_SUFFIX = "_kernel_time"


def profile_of(saved: Path, events: Sequence[_Event]) -> Profile:
    """The saved nodes are in the order in which they ran."""
    graph = onnx.load(saved, load_external_data=False).graph
    outer, inner = _by_nesting([event for event in events if event["cat"] == "Node"])
    nodes = [node for node in graph.node if node.op_type != "Constant"]
    if [node.op_type for node in nodes] != [event["args"]["op_name"] for event in outer]:
        raise RuntimeError("its profile does not match the graph that it saved")
    in_bodies = {node.name: node for node in all_nodes(graph.node)}
    called = [(in_bodies.get(event["name"].removesuffix(_EVENT_SUFFIX)), event) for event in inner]
    tensors: dict[str, ProfiledTensor] = {}
    for node, event in (*called, *zip(nodes, outer, strict=True)):
        for name, tensor in _results(node, event) if node else ():
            # A loop's body runs many times, and its largest round counts.
            tensors[name] = max(tensors.get(name, tensor), tensor, key=lambda own: own.elements)
    return Profile(tuple(map(_profiled, nodes, _temporaries(outer))), tensors, dict(_inferred(graph)))


def _by_nesting(events: Sequence[_Event]) -> tuple[list[_Event], list[_Event]]:
    """Return the main graph's events, and those of the bodies. Each is written when its node ends."""
    outer, inner = list[_Event](), list[_Event]()
    for event in events:
        while event["args"]["op_name"] in ("If", "Loop", "Scan") and outer and outer[-1]["ts"] > event["ts"]:
            inner.append(outer.pop())
        outer.append(event)
    return outer, inner


def _results(node: onnx.NodeProto, event: _Event) -> Iterator[tuple[str, ProfiledTensor]]:
    """The profile passes over outputs that are no tensors, and the others can then not be told apart."""
    names, types = list(filter(None, node.output)), event["args"]["output_type_shape"]
    for name, typed in zip(names, types, strict=True) if len(names) == len(types) else ():
        ((dtype, shape),) = typed.items()
        yield name, ProfiledTensor(tuple(shape), _dtype(dtype))


def _dtype(name: str) -> str:
    """A packed type is named with its count in a byte, as in Int4x2."""
    return _DTYPES.get(name.lower(), re.sub(r"(?<=\d)x\d$", "", name.lower()))


def _temporaries(events: Sequence[_Event]) -> Iterator[int]:
    """What a kernel takes and gives back shows only where it raises the arena's peak."""
    highest = 0
    for figures in (event["args"] for event in events):
        peak, left = int(figures.get("mem_in_use_peak", 0)), int(figures.get("mem_bytes_in_use", 0))
        yield peak - left if peak > highest else 0
        highest = peak


def _profiled(node: onnx.NodeProto, temporaries: int) -> ProfiledNode:
    borrowed = (name for inner in list(all_nodes([node]))[1:] for name in inner.input)
    options = {
        attribute.name: onnx.helper.get_attribute_value(attribute)
        for attribute in node.attribute
        if attribute.type in (attribute.INT, attribute.INTS)
    }
    kind = f"{node.domain}.{node.op_type}" if node.domain else node.op_type
    return ProfiledNode(kind, node.name, (*node.input, *borrowed), tuple(node.output), options, temporaries)


def _inferred(graph: onnx.GraphProto) -> Iterator[tuple[str, tuple[int | str, ...] | None]]:
    for value in (*graph.input, *graph.value_info, *graph.output):
        sizes = tuple(own.dim_param or own.dim_value for own in value.type.tensor_type.shape.dim)
        yield value.name, sizes if value.type.tensor_type.HasField("shape") and all(sizes) else None
    for weights in graph.initializer:
        yield weights.name, tuple(weights.dims)
