"""Compute once what no input reaches, such as an attention's mask, and store it in the model."""

from dataclasses import replace

from tensorplan._support.progress import Monitor
from tensorplan._support.units import counted, format_bytes
from tensorplan.formats.model_format import format_of
from tensorplan.graph import Role, Subgraph
from tensorplan.graph.model import Model
from tensorplan.graph.operators import has_side_effects, weight_expanders
from tensorplan.rewrites.builder import new_storage
from tensorplan.rewrites.candidate import Candidate, RewriteStep, original_places
from tensorplan.rewrites.unused import without_unused
from tensorplan.runtimes.feeds import ONES
from tensorplan.runtimes.protocol import Failure, Run

_LEAST_ROOM, _SHARE_OF_WEIGHTS = 16 << 10, 0.25  # by which the file may grow


def fold_constants(candidate: Candidate, model: Model, monitor: Monitor, least_room: int = _LEAST_ROOM) -> Candidate:
    """The format's own runtime computes the values. If it cannot, or they are too large, nothing changes."""
    graph, main, file_format = candidate.graph, candidate.graph.main, format_of(model.suffix)
    places = _unreached(main)
    made = {index for place in places for index in main.operators[place].writes}
    results = sorted(index for index in made if not places.issuperset(main.readers[index]))
    nbytes = sum(main.tensors[index].nbytes or 0 for index in results)
    if not results or file_format.runtime is None or nbytes > max(_SHARE_OF_WEIGHTS * graph.stored_bytes, least_room):
        return candidate
    alone = without_unused(
        replace(
            main, operators=tuple(main.operators[place] for place in sorted(places)), inputs=(), outputs=tuple(results)
        )
    )
    probe = replace(graph.with_main(alone), signatures={})
    with file_format.runtime() as runtime:
        options = runtime.all_kernels(is_large=False)[-1].options
        answer = runtime.run(
            Run.of(file_format.with_graph(model, probe), probe, with_outputs=True, feeds=(ONES,), options=options),
            monitor,
        )
    if isinstance(answer, Failure) or [values.shape for values in answer.outputs[0]] != [
        main.tensors[index].shape for index in results
    ]:
        return candidate
    tensors = list(main.tensors)
    for index, values in zip(results, answer.outputs[0], strict=True):
        tensors[index] = replace(tensors[index], role=Role.CONSTANT, storage=new_storage(values.tobytes()))
    rest = tuple(operator for place, operator in enumerate(main.operators) if place not in places)
    description = (
        f"Store what {counted(len(places), 'operator')} would compute anew in every run: {format_bytes(nbytes)}."
    )
    step = RewriteStep("constants", description, original_places(main, sorted(places)))
    return candidate.with_main(without_unused(replace(main, tensors=tuple(tensors), operators=rest)), step)


def _unreached(subgraph: Subgraph) -> set[int]:
    """Weights that are only expanded stay as they are, since they were stored small on purpose."""
    known = {index for index, tensor in enumerate(subgraph.tensors) if tensor.role is Role.CONSTANT}
    places, expanders = set[int](), weight_expanders(subgraph)
    for place, operator in enumerate(subgraph.operators):
        outputs = [subgraph.tensors[index] for index in operator.writes]
        is_fixed = all(tensor.role is Role.RUNTIME and not tensor.open_axes and tensor.elements for tensor in outputs)
        is_inner = subgraph.output_set.isdisjoint(operator.writes) and not has_side_effects(subgraph, operator)
        if known.issuperset(operator.reads) and place not in expanders and is_fixed and is_inner:
            places.add(place)
            known.update(operator.writes)
    return places
