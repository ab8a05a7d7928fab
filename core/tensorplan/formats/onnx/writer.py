"""Write a changed graph into its ONNX file. All that the change does not touch stays as it is stored."""

from collections.abc import Iterable, Iterator
from copy import copy
from dataclasses import replace

import onnx
from onnx import ModelProto, NodeProto, helper

from tensorplan.formats.onnx.facts import TensorFacts
from tensorplan.formats.onnx.nodes import CannotStayOpenError, NodeList
from tensorplan.formats.onnx.normalise import normalised, sort_nodes, standard_opset
from tensorplan.graph import Graph, Operator, Role, Subgraph, Tensor
from tensorplan.graph.model import Model, as_bytes
from tensorplan.runtimes.onnx_files import all_nodes, bodies


def with_graph(model: Model, graph: Graph) -> bytes:
    stored = onnx.load_model_from_string(as_bytes(model.content))
    main, before = graph.main, graph.unchanged or model.graph.with_origins().main
    inlined = normalised(copy(stored)) if stored.functions else stored
    try:
        nodes = _Writer(stored, inlined, before, main).nodes()
    except CannotStayOpenError:
        main = _with_fixed_sizes(main)
        nodes = _Writer(stored, inlined, _with_fixed_sizes(before), main).nodes()
    _replace_nodes(stored, nodes)
    stored.opset_import.extend(inlined.opset_import[len(stored.opset_import) :])
    _declare_ends(stored, before, main)
    _drop_unused(stored)
    _update_metadata(stored, graph)
    content: bytes = stored.SerializeToString()
    return content


def _with_fixed_sizes(subgraph: Subgraph) -> Subgraph:
    tensors = (replace(tensor, open_sizes=(None,) * len(tensor.open_sizes)) for tensor in subgraph.tensors)
    return replace(subgraph, tensors=tuple(tensors))


def _reads(node: NodeProto) -> list[str]:
    return [*filter(None, node.input), *sorted(set[str]().union(*map(sort_nodes, bodies(node).values())))]


class _Writer:
    """The graph has no nodes that make constants or compute shapes. Those are taken from the file as they are needed.

    `before` is the graph as the rewrites got it, and `main` what they made of it.
    """

    def __init__(self, stored: ModelProto, inlined: ModelProto, before: Subgraph, main: Subgraph) -> None:
        self._main = main
        self._sources = {name: node for node in inlined.graph.node for name in node.output if name}
        self._originals = {own.origin: self._sources[before.tensors[own.writes[0]].name] for own in before.operators}
        self._computed = {before.tensors[index].name: before.tensors[index] for index in before.writers}
        self._tensors = {tensor.name: tensor for tensor in main.tensors}
        self._written: set[str] = set()
        self._unchanged = {name for operator in main.operators for name in self._outputs_if_unchanged(operator)}
        self._calls = dict(self._whole_calls(stored))
        names = (name for node in all_nodes(inlined.graph.node) for name in (node.name, *node.input, *node.output))
        inputs = (main.tensors[index] for index in main.inputs)
        self._list = NodeList(standard_opset(stored), (*names, *self._tensors), inputs)

    def nodes(self) -> list[NodeProto]:
        for operator in self._main.operators:
            results = [self._main.tensors[index] for index in operator.writes]
            if results[0].name not in self._unchanged:
                self._spell(operator)
                self._note_written(result.name for result in results)
            elif results[0].name not in self._calls:
                self._take(results[0].name)
        for index in self._main.outputs:
            self._take(self._main.tensors[index].name)
        return self._list.nodes

    def _names(self, indices: Iterable[int | None]) -> list[str]:
        return ["" if index is None else self._main.tensors[index].name for index in indices]

    def _outputs_if_unchanged(self, operator: Operator) -> list[str]:
        node, outputs = self._originals.get(operator.origin), self._names(operator.outputs)
        is_same = node and [*node.input, *node.output] == [*self._names(operator.inputs[: len(node.input)]), *outputs]
        return outputs if is_same else []

    def _whole_calls(self, stored: ModelProto) -> Iterator[tuple[str, NodeProto]]:
        """Yield each tensor that is made within a call of a function which no change has touched, with that call."""
        functions = {(function.domain, function.name) for function in stored.functions}
        for call in (node for node in stored.graph.node if (node.domain, node.op_type) in functions):
            inside, waiting = set[str](), list(call.output)
            while waiting:
                if (name := waiting.pop()) in self._sources and name not in inside and name not in call.input:
                    inside.add(name)
                    waiting += _reads(self._sources[name])
            if all(name in self._unchanged for name in inside if name in self._computed):
                yield from ((name, call) for name in inside)

    def _take(self, wanted: str) -> None:
        """Copy the file's node that makes this tensor, after those that it needs. Chains are too long to recurse."""
        waiting = [wanted]
        while waiting:
            if (name := waiting[-1]) in self._written or name not in self._sources:
                waiting.pop()
                continue
            call = self._calls.get(name)
            node = call if call and name in call.output else self._sources[name]
            missing = [read for read in _reads(node) if read in self._sources and read not in self._written]
            if (
                missing
                and node.op_type in ("Shape", "Size")
                and name not in self._computed
                and missing[0] in self._computed
            ):
                self._list.measure(node, self._computed[missing[0]])
            elif missing:
                waiting += missing
                continue
            else:
                self._list.nodes.append(node)
            self._note_written(node.output)

    def _note_written(self, names: Iterable[str]) -> None:
        for name in names:
            self._written.add(name)
            if name in self._tensors:
                self._list.note_written(self._tensors[name])

    def _spell(self, operator: Operator) -> None:
        tensors, node = self._main.tensors, self._originals.get(operator.origin)
        result = tensors[operator.writes[0]]
        if operator.kind == "SLICE":
            starts = tensors[operator.reads[1]].values()
            assert starts is not None
            self._take(tensors[operator.reads[0]].name)
            self._list.slice(tensors[operator.reads[0]], starts.tolist(), result)
            return
        if node is None:
            for index in operator.reads:
                self._take(tensors[index].name)
            self._list.spell(operator, tensors)
            return
        inputs = [
            "" if index is None else self._operand(tensors[index], operator.kind, result) for index in operator.inputs
        ]
        part = copy(node)
        part.name, part.input[:], part.output[:] = self._list.unique(node.name or node.op_type), inputs, [result.name]
        self._list.nodes.append(part)

    def _operand(self, tensor: Tensor, kind: str, result: Tensor) -> str:
        """The only constant that a rewrite gives to one of the file's nodes is the shape of its result."""
        if tensor.role is not Role.CONSTANT or tensor.origin is not None:
            self._take(tensor.name)
            return tensor.name
        return self._list.shape(result, {"Reshape": -1, "Expand": 1}.get(kind), at_most_once=kind == "Reshape")


def _replace_nodes(stored: ModelProto, nodes: list[NodeProto]) -> None:
    old_count = len(stored.graph.node)
    stored.graph.node.extend(nodes)
    del stored.graph.node[:old_count]


def _declare_ends(stored: ModelProto, before: Subgraph, main: Subgraph) -> None:
    """An input that is cut for one size says so, and a runtime then refuses any other."""
    tensors, were_open = (
        {tensor.name: tensor for tensor in main.tensors},
        {own.name: own for own in before.tensors if any(own.open_sizes)},
    )
    declared = {value.name: copy(value) for value in stored.graph.output}
    del stored.graph.output[:]
    for tensor in (main.tensors[index] for index in main.outputs):
        untyped = helper.make_tensor_value_info(tensor.name, TensorFacts.of_shape((), tensor.dtype).element, None)
        stored.graph.output.append(declared.get(tensor.name, untyped))
    for value in (value for value in (*stored.graph.input, *stored.graph.output) if value.name in were_open):
        tensor, shape = tensors[value.name], value.type.tensor_type.shape
        for axis, size in enumerate(were_open[value.name].open_sizes):
            if size and not tensor.open_size(axis) and not tensor.is_sampled:
                shape.dim.extend(onnx.TensorShapeProto.Dimension() for _ in tensor.shape[len(shape.dim) :])
                shape.dim[axis].dim_value = tensor.shape[axis]


def _update_metadata(stored: ModelProto, graph: Graph) -> None:
    kept = {name for name, storage in graph.metadata if storage and not storage.is_new}
    entries = [copy(entry) for entry in stored.metadata_props if entry.key in kept]
    del stored.metadata_props[:]
    stored.metadata_props.extend(entries)
    for name in (name for name, _ in graph.metadata if name not in kept):
        stored.metadata_props.add(key=name, value=graph.metadata_entries(name)[-1])


def _drop_unused(stored: ModelProto) -> None:
    graph = stored.graph
    used = {value.name for value in (*graph.input, *graph.output)}
    used.update(name for node in graph.node for name in (*_reads(node), *node.output))
    for entries in (graph.initializer, graph.value_info):
        for place in reversed([place for place, entry in enumerate(entries) if entry.name not in used]):
            del entries[place]
