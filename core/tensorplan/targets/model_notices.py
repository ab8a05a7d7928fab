"""What every target has to say about a model, beside its plan."""

from collections.abc import Iterator, Sequence

from tensorplan._support.units import counted, shape_text
from tensorplan.graph import Graph
from tensorplan.graph.calls import reachable
from tensorplan.graph.dynamic import of_unknown_size
from tensorplan.graph.inputs import ANY_RANK, UNNAMED
from tensorplan.problem.delegation import Handover
from tensorplan.problem.deployment import Certainty, OtherMemory
from tensorplan.problem.notices import NextStep, Notice, Topic
from tensorplan.targets.options import OVERHEAD, TargetOptions

_MOST_LISTED = 8


def incomplete(*parts: str | NextStep) -> Notice:
    return Notice(*parts, topic=Topic.INCOMPLETE)


def flex_copies(handovers: Sequence[Handover]) -> Iterator[OtherMemory]:
    """Yield the copies' memory as an estimate, since TensorFlow's own temporaries are unknown."""
    if handovers:
        yield OtherMemory(
            "Flex copies in host memory", sum(handover.extra_bytes for handover in handovers), "estimated"
        )


def missing(*parts: str | NextStep) -> Notice:
    return Notice(*parts, topic=Topic.MISSING)


def weights_part(name: str, graph: Graph) -> Iterator[OtherMemory]:
    """Yield the weights in the file, which the verdict counts only on request."""
    if graph.stored_bytes:
        weights = tuple(sorted((storage.key, storage.nbytes) for storage in graph.storages if storage.nbytes))
        yield OtherMemory(name, graph.stored_bytes, "exact", weights=weights)


def unsized_names(graph: Graph) -> list[str]:
    """Return the tensors whose size only a run can tell, in the entry and in all that it calls."""
    subgraphs = (graph.subgraphs[number] for number in reachable(graph))
    return [subgraph.labels[index] for subgraph in subgraphs for index in of_unknown_size(subgraph)]


def left_out(unknown: Sequence[str]) -> Iterator[Notice]:
    if unknown:
        yield missing(
            f"The total is a minimum: it leaves out {counted(len(unknown), 'tensor')} whose size is unknown "
            f"until the model runs, starting with {unknown[0]!r}. To count them, give a sample of real inputs",
            NextStep("sample"),
            ", or export the model with fixed sizes.",
        )


def conversion_notice(graph: Graph, runtime: str) -> Iterator[Notice]:
    if not graph.is_tflite:
        yield incomplete(
            f"This is an estimate: {runtime} runs only .tflite models, and converting will change the graph."
        )


def certainty_of(graph: Graph) -> Certainty:
    """Return how sure a TFLite runtime's records of this graph are."""
    return "exact" if graph.is_tflite else "estimated"


def unknown_memory(unknown: Sequence[str]) -> Iterator[OtherMemory]:
    yield from (OtherMemory(f"tensor {name!r}", None, "unknown") for name in unknown[:_MOST_LISTED])
    if rest := unknown[_MOST_LISTED:]:
        yield OtherMemory(counted(len(rest), "more tensor"), None, "unknown")


def lacking_in_saved_plan(parts: str, options: TargetOptions) -> Iterator[Notice]:
    if options[OVERHEAD] is None:
        yield incomplete(
            f"A saved plan leaves out {parts}. Open the model, or give an overhead", NextStep("overhead"), "."
        )


def model_warnings(graph: Graph, *, follows_calls: bool = False) -> Iterator[Notice]:
    """`follows_calls` says that the target plans the subgraphs that the entry calls."""
    yield from _about_the_sample(graph)
    yield from _changed_shapes(graph)
    yield from _stored_shapes(graph)
    yield from _clashing_dimensions(graph)
    called = reachable(graph)[1:]
    if called and not follows_calls:
        yield incomplete(
            f"The total leaves out {counted(len(called), 'subgraph')} that control flow or an initialiser calls."
        )
    if others := [key for key, index in graph.signatures.items() if index != graph.entry]:
        yield incomplete(
            f"Only {graph.subgraph_names[graph.entry]!r} is planned. The total leaves out "
            f"{counted(len(others), 'other signature')}, such as {others[0]!r}",
            NextStep("subgraph"),
            ".",
        )


def _about_the_sample(graph: Graph) -> Iterator[Notice]:
    if (sample := graph.sample) is None:
        return
    if count := sum(tensor.is_sampled for subgraph in graph.subgraphs for tensor in subgraph.tensors):
        yield incomplete(
            f"The figures and the verdict are for the sample {sample.path.name}. The size of "
            f"{counted(count, 'tensor')} depends on the data, so other inputs can need more."
        )
    if sample.is_resized:
        lengths = f", and {' and '.join(map(repr, sample.lengths))} was set to the new length" if sample.lengths else ""
        yield Notice(f"The sample was cut short or repeated to the shapes that were asked for{lengths}.")


def _changed_shapes(graph: Graph) -> Iterator[Notice]:
    for model_input in graph.inputs:
        sizes = (
            ()
            if model_input.dimensions == ANY_RANK
            else zip(model_input.dimensions, model_input.shape or (), strict=False)
        )
        if any(isinstance(fixed, int) and fixed != size for fixed, size in sizes):
            yield Notice(
                f"The model declares {model_input.name!r} as {shape_text(model_input.dimensions)}. LiteRT resized it "
                f"to {shape_text(model_input.example)}, but the model may not compute what you expect.",
                topic=Topic.DANGER,
            )


def _stored_shapes(graph: Graph) -> Iterator[Notice]:
    """An open batch is planned as it is stored without a word, since that is how nearly every model runs."""
    stored = [
        model_input for model_input in graph.inputs if model_input.name not in graph.given_inputs and graph.is_tflite
    ]
    if left_open := [model_input for model_input in stored if model_input.open_sizes]:
        first = left_open[0]
        # Converters store 1 for an open size, so the real one is no smaller. Any other value could be too large.
        is_least = all(model_input.example[axis] <= 1 for model_input in left_open for axis in model_input.open_sizes)
        yield Notice(
            f"The model leaves sizes of {first.name!r} open, and is planned at the stored "
            f"{shape_text(first.example)}. Give the shape that it will run at",
            NextStep("inputs", (first,)),
            ".",
            topic=Topic.MISSING if is_least else Topic.UNCERTAIN,
        )
    elif graph.unresolved:
        yield missing(f"The file's shapes are placeholders, so the total is a minimum. {graph.unresolved}")


def _clashing_dimensions(graph: Graph) -> Iterator[Notice]:
    """Point out a named dimension with two values. Runtimes allow that, and some exporters reuse names."""
    sizes: dict[str, int] = {}
    for model_input in graph.inputs:
        for name, size in zip(model_input.dimensions, model_input.shape or (), strict=False):
            if isinstance(name, str) and name not in (UNNAMED, *ANY_RANK) and sizes.setdefault(name, size) != size:
                yield Notice(
                    f"The dimension {name!r} is given as {sizes[name]:,}, and as {size:,} in {model_input.name!r}."
                )
