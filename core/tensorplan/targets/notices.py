"""What every target has to say beside its plan."""

from collections.abc import Iterator, Sequence

from tensorplan.delegation import Handover
from tensorplan.graph import Graph, Role
from tensorplan.problem import OtherMemory
from tensorplan.units import counted


def flex_copies(handovers: Sequence[Handover]) -> Iterator[OtherMemory]:
    """TensorFlow's own temporaries are unknown, so this is never exact."""
    if handovers:
        yield OtherMemory("Flex copies in host memory", sum(each.extra_bytes for each in handovers), "estimated")


def unknown_sizes(graph: Graph) -> Iterator[str]:
    if dynamic := [tensor.name for tensor in graph.main.tensors if tensor.role is Role.DYNAMIC]:
        yield (
            f"The total is a minimum: it leaves out {counted(len(dynamic), 'string or resource tensor')} "
            f"of unknown size, such as {dynamic[0]!r}."
        )


def model_warnings(graph: Graph) -> Iterator[str]:
    if resizable := [tensor for tensor in graph.main.tensors if tensor.is_resizable]:
        example = resizable[0]
        yield (
            f"The model has dynamic dimensions. It is planned at the shapes stored in the file, "
            f"such as {list(example.shape)} for {example.name!r}."
        )
    if others := len(graph.subgraphs) - 1:
        yield (
            f"Only the main subgraph is planned. The total leaves out {counted(others, 'other subgraph')} "
            "(control flow, initialisers or other signatures)."
        )
