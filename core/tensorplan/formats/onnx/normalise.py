"""Bring a model into the form that one forward pass can follow: no functions, and writers before readers."""

from collections.abc import Iterable
from graphlib import CycleError, TopologicalSorter
from heapq import heappop, heappush

from onnx import GraphProto, ModelProto, NodeProto, inliner

from tensorplan._support.errors import InputError
from tensorplan.graph.calls import Routine, require_sound_calls
from tensorplan.runtimes.onnx_files import all_nodes, bodies


def normalised(model: ModelProto) -> ModelProto:
    _require_sound_functions(model)
    if model.functions:
        for function in model.functions:
            # The inliner passes over a function whose versions differ from the model's.
            known = {opset.domain for opset in model.opset_import}
            model.opset_import.extend(opset for opset in function.opset_import if opset.domain not in known)
            function.ClearField("opset_import")
        _spell_out_defaults(model)
        model = inliner.inline_local_functions(model)
    sort_nodes(model.graph)
    return model


def standard_opset(model: ModelProto) -> int:
    return max((opset.version for opset in model.opset_import if opset.domain in ("", "ai.onnx")), default=1)


def title(node: NodeProto) -> str:
    return f"node {node.name or next(iter(node.output), '')!r} ({node.op_type})"


def _require_sound_functions(model: ModelProto) -> None:
    places = {(each.domain, each.name, each.overload): index for index, each in enumerate(model.functions)}

    def routine(name: str, own_nodes: Iterable[NodeProto]) -> Routine:
        keys = [(node.domain, node.op_type, node.overload) for node in all_nodes(own_nodes)]
        return Routine(name, len(keys), [places[key] for key in keys if key in places])

    functions = [routine(f"function {function.name!r}", function.node) for function in model.functions]
    require_sound_calls([*functions, routine("the graph", model.graph.node)])


def _spell_out_defaults(model: ModelProto) -> None:
    """Give each call its function's default attributes, which the inliner would otherwise drop."""
    defaults = {
        (function.domain, function.name, function.overload): function.attribute_proto for function in model.functions
    }
    for owner in (model.graph, *model.functions):
        for node in all_nodes(owner.node):
            given = {attribute.name for attribute in node.attribute}
            offered = defaults.get((node.domain, node.op_type, node.overload), ())
            node.attribute.extend(value for value in offered if value.name not in given)


def sort_nodes(graph: GraphProto) -> set[str]:
    """Sort the nodes so that writers come first, as onnxruntime does.

    Return the names that are read from outer graphs.
    """
    reads = [set(node.input).union(*map(sort_nodes, bodies(node).values())) for node in graph.node]
    writers = {name: place for place, node in enumerate(graph.node) for name in node.output if name}
    needs = {place: {writers[name] for name in names if name in writers} for place, names in enumerate(reads)}
    if any(earlier >= place for place, needed in needs.items() for earlier in needed):
        sorter = TopologicalSorter(needs)
        try:
            sorter.prepare()
        except CycleError as error:
            culprit = title(graph.node[error.args[1][0]])
            raise InputError(f"{culprit} depends on its own output. Export the model again.") from None
        ready: list[int] = []
        while sorter.is_active():
            for place in sorter.get_ready():
                heappush(ready, place)
            sorter.done(place := heappop(ready))
            graph.node.append(graph.node[place])
        del graph.node[: len(needs)]
    own = {*writers, *(value.name for value in graph.input), *(value.name for value in graph.initializer)}
    return {value.name for value in graph.output}.union(*reads) - own
