"""What every target has to say beside its plan."""

from collections.abc import Iterator, Sequence

from tensorplan.delegation import Handover
from tensorplan.graph import Graph, Role
from tensorplan.graph.calls import reachable
from tensorplan.graph.dynamic import sized_by_data
from tensorplan.inputs import ANY_RANK, UNNAMED, as_options
from tensorplan.problem import OtherMemory
from tensorplan.units import counted, shape_text

_MOST_LISTED = 8


def flex_copies(handovers: Sequence[Handover]) -> Iterator[OtherMemory]:
    """TensorFlow's own temporaries are unknown, so this is never exact."""
    if handovers:
        yield OtherMemory("Flex copies in host memory", sum(each.extra_bytes for each in handovers), "estimated")


def unknown_sizes(graph: Graph) -> Iterator[str]:
    return left_out(dynamic_names(graph))


def dynamic_names(graph: Graph) -> list[str]:
    main = graph.main
    return [label for label, tensor in zip(main.labels, main.tensors, strict=True) if tensor.role is Role.DYNAMIC]


def left_out(unknown: Sequence[str]) -> Iterator[str]:
    if unknown:
        yield (
            f"The total is a minimum: it leaves out {counted(len(unknown), 'tensor')} whose size is unknown "
            f"until the model runs, starting with {unknown[0]!r}."
        )


def unknown_memory(unknown: Sequence[str]) -> Iterator[OtherMemory]:
    yield from (OtherMemory(f"tensor {name!r}", None, "unknown") for name in unknown[:_MOST_LISTED])
    if rest := unknown[_MOST_LISTED:]:
        yield OtherMemory(counted(len(rest), "more tensor"), None, "unknown")


def cpu_runtime_warnings(graph: Graph, runtime: str, unsized: Sequence[str]) -> Iterator[str]:
    """`unsized` names the tensors that the plan leaves out."""
    if graph.channels_first:
        yield f"This is an estimate: {runtime} runs only .tflite models, and converting will change the graph."
    yield from left_out(unsized)
    yield from placeholder_sizes(graph)
    yield from model_warnings(graph, follows_calls=True)


def placeholder_sizes(graph: Graph) -> Iterator[str]:
    for index in [] if graph.channels_first else sized_by_data(graph.main)[:1]:
        name = graph.main.labels[index]
        yield f"Some sizes depend on data, starting with {name!r}. They are planned at the file's shapes."


def model_warnings(graph: Graph, *, follows_calls: bool = False) -> Iterator[str]:
    """`follows_calls` says that the target plans the subgraphs that the entry calls."""
    yield from _shape_warnings(graph)
    called = reachable(graph)[1:]
    if called and not follows_calls:
        yield f"The total leaves out {counted(len(called), 'subgraph')} that control flow or an initialiser calls."
    if others := [key for key, index in graph.signatures.items() if index != graph.entry]:
        yield (
            f"Only {graph.subgraph_names[graph.entry]!r} is planned. The total leaves out "
            f"{counted(len(others), 'other signature')}, such as {others[0]!r} (--subgraph)."
        )


def _shape_warnings(graph: Graph) -> Iterator[str]:
    for each in graph.inputs:
        sizes = () if each.dimensions == ANY_RANK else zip(each.dimensions, each.shape or (), strict=False)
        if any(isinstance(fixed, int) and fixed != size for fixed, size in sizes):
            yield (
                f"The model declares {each.name!r} as {shape_text(each.dimensions)}. LiteRT resized it to "
                f"{shape_text(each.example)}, but the model may not compute what you expect."
            )
    yield from _stored_shapes(graph)
    yield from _clashing_dimensions(graph)


def _stored_shapes(graph: Graph) -> Iterator[str]:
    resizable = [tensor for tensor in graph.main.tensors if tensor.is_resizable]
    left_open = [each for each in graph.inputs if each.dimensions != each.shape and each.name not in graph.given_inputs]
    opening = "The model has dynamic dimensions. Those not given are planned as stored in the file, such as"
    if resizable and left_open:
        name, shape = left_open[0].name, list(left_open[0].example)
        yield f"{opening} {shape} for {name!r}. You can give other input shapes ({as_options(left_open[:1])})."
    elif resizable and not graph.given_inputs:
        yield f"{opening} {list(resizable[0].shape)} for {resizable[0].name!r}."


def _clashing_dimensions(graph: Graph) -> Iterator[str]:
    """Runtimes allow it, and some exporters give unrelated dimensions one name."""
    sizes: dict[str, int] = {}
    for each in graph.inputs:
        for name, size in zip(each.dimensions, each.shape or (), strict=False):
            if isinstance(name, str) and name not in (UNNAMED, *ANY_RANK) and sizes.setdefault(name, size) != size:
                yield f"The dimension {name!r} is given as {sizes[name]:,}, and as {size:,} in {each.name!r}."
