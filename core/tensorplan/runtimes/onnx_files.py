"""The nested parts of an ONNX model, and the files in which it keeps weights."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path

import onnx
from onnx import GraphProto, ModelProto, NodeProto, StringStringEntryProto


def bodies(node: NodeProto) -> dict[str, GraphProto]:
    return {attribute.name: attribute.g for attribute in node.attribute if attribute.HasField("g")}


def all_nodes(nodes: Iterable[NodeProto]) -> Iterator[NodeProto]:
    for node in nodes:
        yield node
        for body in bodies(node).values():
            yield from all_nodes(body.node)


def data_files(model: ModelProto) -> list[str]:
    """Return them as the model names them."""
    return sorted({entry.value for entry in _locations(model)})


def without_links(content: bytes, folder: Path) -> tuple[bytes, Path]:
    """Return the model with the real names of its files, and their folder.

    onnxruntime follows no link out of the model's folder, and a model hub's cache has nothing but such links.
    """
    model = onnx.load_model_from_string(content)
    locations = _locations(model)
    names = {entry.value for entry in locations}
    if any(Path(name).is_absolute() or ".." in Path(name).parts for name in names):
        return content, folder  # which it refuses
    real = {name: (folder / name).resolve() for name in names}
    common = Path(os.path.commonpath([path.parent for path in real.values()] or [folder]))
    for entry in locations:
        entry.value = real[entry.value].relative_to(common).as_posix()
    return model.SerializeToString(), common


def _locations(model: ModelProto) -> list[StringStringEntryProto]:
    nodes = [node for owner in (model.graph, *model.functions) for node in all_nodes(owner.node)]
    graphs = [model.graph, *(body for node in nodes for body in bodies(node).values())]
    tensors = [
        *(tensor for graph in graphs for tensor in graph.initializer),
        *(attribute.t for node in nodes for attribute in node.attribute if attribute.HasField("t")),
    ]
    return [entry for tensor in tensors for entry in tensor.external_data if entry.key == "location"]
