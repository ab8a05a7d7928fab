"""A .tflite model at other input shapes. Only LiteRT's kernels know how shapes spread, so they are asked."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from tensorplan._support.child import DEFAULT_TIMEOUT
from tensorplan._support.errors import InputError
from tensorplan._support.host import free_bytes
from tensorplan._support.progress import Monitor
from tensorplan.formats.samples import sample_error
from tensorplan.formats.tflite.reader import read_tflite
from tensorplan.graph import Graph, Role, Subgraph, Tensor
from tensorplan.graph.calls import find_subgraph, reachable, require_sound_calls, subgraph_routines
from tensorplan.graph.dynamic import of_unknown_size, placeholder_shapes, sized_by_data, with_varying_calls
from tensorplan.graph.inputs import UNNAMED, ModelInput, ShapeError, UnknownShapesError, as_options
from tensorplan.graph.limits import dense_bytes
from tensorplan.graph.model import Content, Model
from tensorplan.runtimes.feeds import ONES
from tensorplan.runtimes.protocol import NO_MEMORY, Cause, Failure, Run
from tensorplan.runtimes.runtime import Litert


class TfliteModel:
    # LiteRT resizes any dimension, and older converters mark none as open.
    holds_fixed_dimensions = False

    def __init__(self, path: Path, content: Content, subgraph: str | int | None) -> None:
        graph = read_tflite(content)
        require_sound_calls(subgraph_routines(graph))
        self._graph = graph if subgraph is None else replace(graph, entry=find_subgraph(graph, subgraph))
        self._content = content
        self._litert = Litert()
        main = self._graph.main
        self.inputs = tuple(_declared(main.labels[index], main.tensors[index]) for index in main.inputs)

    def graph_at(self, inputs: Sequence[ModelInput] | None, monitor: Monitor) -> Graph:
        if inputs is not None and tuple(inputs) != self.inputs:
            return self._resolved(inputs, monitor)
        graph = self._graph
        if inputs is None or not any(_stale(graph.subgraphs[index]) for index in reachable(graph)):
            return graph
        try:
            return self._resolved(inputs, monitor)
        except InputError as error:  # the stored shapes are still worth showing, as a minimum
            return replace(graph, unresolved=str(error))

    def _resolved(self, inputs: Sequence[ModelInput], monitor: Monitor) -> Graph:
        graph = self._resize(self._graph, inputs, monitor, runs=False)
        if any(_needs_a_run(graph.subgraphs[index]) for index in reachable(graph)):
            graph = self._resize(graph, inputs, monitor, runs=True)
        return replace(graph, is_resized=_shapes(graph) != _shapes(self._graph))

    def close(self) -> None:
        self._litert.close()

    def _resize(self, graph: Graph, inputs: Sequence[ModelInput], monitor: Monitor, *, runs: bool) -> Graph:
        counts = {index: len(graph.subgraphs[index].tensors) for index in reachable(graph)}
        run = Run.of(self._content, graph, feeds=(ONES,) * runs, options={"kernels": Litert.BUILT_IN}, shapes=counts)
        ports = tuple(port._replace(shape=each.example) for port, each in zip(run.inputs, inputs, strict=True))
        largest = (
            max(tensor.nbytes or 0 for tensor in graph.main.tensors if tensor.role is not Role.CONSTANT) if runs else 0
        )
        result = (
            NO_MEMORY
            if 2 * largest > free_bytes()
            else self._litert.run(replace(run, inputs=ports), monitor, DEFAULT_TIMEOUT)
        )
        if isinstance(result, Failure):
            raise _error(result, inputs)
        subgraphs = list(graph.subgraphs)
        for index, shapes in result.shapes.items():
            subgraphs[index] = replace(subgraphs[index], tensors=tuple(map(_resized, subgraphs[index].tensors, shapes)))
        return with_varying_calls(replace(graph, subgraphs=tuple(subgraphs)), graph.entry)


def with_sampled_sizes(model: Model, monitor: Monitor) -> Graph:
    graph = model.graph
    counts = {number: len(graph.subgraphs[number].tensors) for number in reachable(graph)}
    run = Run.of(model.content, graph, feeds=(graph.sample,), options={"kernels": Litert.BUILT_IN}, shapes=counts)
    with Litert() as litert:
        result = litert.run(run, monitor)
    if isinstance(result, Failure):
        raise sample_error(litert, result)
    subgraphs = list(graph.subgraphs)
    for number, shapes in result.shapes.items():
        tensors = list(subgraphs[number].tensors)
        for index in of_unknown_size(subgraphs[number]):
            tensors[index] = replace(_resized(tensors[index], shapes[index]), is_sampled=True)
        subgraphs[number] = replace(subgraphs[number], tensors=tuple(tensors))
    return replace(graph, subgraphs=tuple(subgraphs))


def _error(failure: Failure, inputs: Sequence[ModelInput]) -> InputError:
    if failure.cause in (Cause.NO_MEMORY, Cause.CRASHED):
        advice = "Try smaller shapes" if failure.cause is Cause.NO_MEMORY else "Try other shapes"
        return UnknownShapesError(
            f"LiteRT could not work out the shapes for {as_options(inputs)}, since {failure.message}. {advice}."
        )
    cause = f"LiteRT cannot resize the model to {as_options(inputs)}: {failure.message}."
    if failure.cause in (Cause.UNREADABLE, Cause.NO_KERNEL):
        return InputError(f"{cause} Convert the model at the shapes that you need.")
    return ShapeError(f"{cause} Try other shapes.")


def _declared(name: str, tensor: Tensor) -> ModelInput:
    dimensions = tuple(UNNAMED if axis in tensor.open_axes else size for axis, size in enumerate(tensor.shape))
    return ModelInput(name, dimensions, tensor.shape)


def _shapes(graph: Graph) -> list[tuple[int, ...]]:
    return [tensor.shape for subgraph in graph.subgraphs for tensor in subgraph.tensors]


def _stale(subgraph: Subgraph) -> bool:
    """Say whether LiteRT could correct a shape. It cannot where the size depends on data."""
    suspects = placeholder_shapes(subgraph)
    return bool(suspects) and not set(of_unknown_size(subgraph)).issuperset(suspects)


def _needs_a_run(subgraph: Subgraph) -> bool:
    """Say whether some shape can be learnt only by running.

    LiteRT prepares no further than the first dynamic output.
    """
    obstacles, unknown = set(sized_by_data(subgraph)), set(of_unknown_size(subgraph))
    written = [index for operator in subgraph.operators for index in operator.writes]
    stop = next((place for place, index in enumerate(written) if index in obstacles), len(written))
    return not unknown.issuperset(written[stop:])


def _resized(tensor: Tensor, shape: Sequence[int]) -> Tensor:
    if tensor.role is Role.CONSTANT:
        return tensor
    try:
        return replace(tensor, shape=tuple(shape), nbytes=dense_bytes(shape, tensor.dtype))
    except InputError as error:
        raise ShapeError(f"tensor {tensor.name!r}: {error} Try other shapes.") from None
