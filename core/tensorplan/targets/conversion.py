"""An ONNX graph as a converter would hand it to TFLite's kernels, as far as that changes the tensors' bytes."""

from collections.abc import Callable, Iterator
from dataclasses import replace

from tensorplan.graph import Graph, Operator, Role, Subgraph, Tensor
from tensorplan.graph.limits import dense_bytes
from tensorplan.problem.problem import Problem, with_notices
from tensorplan.targets.model_notices import incomplete

_QUANTISE, _DEQUANTISE = "QuantizeLinear", "DequantizeLinear"
_FUSED_ACTIVATIONS = ("Relu", "Clip")
_IN_INTEGERS = (
    "Pairs of QuantizeLinear and DequantizeLinear are taken for integer tensors, at the inputs and outputs too. "
    "A converter that keeps those in floats needs more."
)


def lowered_as_converted(graph: Graph, lower: Callable[[Graph], Problem]) -> Problem:
    """Return the problem of the converted graph, in which tasks and tensors still refer to the file's."""
    if graph.is_tflite:
        return lower(graph)
    marked = graph.with_origins()
    in_integers = _in_integers(marked.main)
    converted = marked.with_main(_with_pads(in_integers))
    problem, subgraphs = lower(converted), converted.subgraphs
    tasks = (
        tuple(filter(None, (subgraphs[number].operators[place].origin for number, place in operators)))
        for operators in problem._task_operators
    )
    pools = (
        replace(
            pool,
            tensors=tuple(
                replace(info, id=info.id and subgraphs[info.id.subgraph].tensors[info.id.place].origin)
                for info in pool.tensors
            ),
        )
        for pool in problem.pools
    )
    problem = replace(problem, pools=tuple(pools), _task_operators=tuple(tasks))
    is_quantised = len(in_integers.operators) < len(graph.main.operators)
    return with_notices(problem, incomplete(_IN_INTEGERS)) if is_quantised else problem


def _in_integers(subgraph: Subgraph) -> Subgraph:
    """An operator between DequantizeLinear and QuantizeLinear is one operator on their integers."""
    operators, replaced, dropped = subgraph.operators, dict[int | None, int](), set[int]()
    in_integers = set[int]()
    for place, operator in enumerate(operators):
        sources = [index for index in operator.reads if subgraph.tensors[index].role is not Role.CONSTANT]
        writers = (operators[subgraph.writers[index]].kind if index in subgraph.writers else None for index in sources)
        endings = [_quantisation_of(subgraph, index) for index in operator.writes]
        if sources and set(writers) == {_DEQUANTISE} and all(endings):
            in_integers.add(place)
            replaced |= {
                index: operators[ending[-1]].writes[0] for index, ending in zip(operator.writes, endings, strict=True)
            }
            dropped.update(*endings)
    for index in subgraph.inputs:
        if len(ending := _quantisation_of(subgraph, index)) == 1:
            replaced[index] = operators[ending[0]].writes[0]
            dropped.update(ending)
    for place, operator in enumerate(operators):
        if operator.kind == _DEQUANTISE and in_integers.issuperset(subgraph.readers[operator.writes[0]]):
            replaced[operator.writes[0]] = operator.reads[0]
            dropped.add(place)
    kept = (
        replace(
            own,
            inputs=tuple(replaced.get(at, at) for at in own.inputs),
            outputs=tuple(replaced.get(at, at) for at in own.outputs),
        )
        for place, own in enumerate(operators)
        if place not in dropped
    )
    inputs, outputs = (
        tuple(replaced.get(index, index) for index in ends) for ends in (subgraph.inputs, subgraph.outputs)
    )
    joined = replace(subgraph, operators=tuple(kept), inputs=inputs, outputs=outputs)
    # TFLite Micro would allocate the floats that nothing uses any more.
    return (
        joined.renumbered([index for index in range(len(subgraph.tensors)) if _is_used(joined, index)])
        if dropped
        else subgraph
    )


def _is_used(subgraph: Subgraph, index: int) -> bool:
    is_an_end = index in subgraph.output_set or index in subgraph.inputs
    return (
        is_an_end or index in subgraph.writers or bool(subgraph.readers[index]) or bool(subgraph.tensors[index].storage)
    )


def _quantisation_of(subgraph: Subgraph, index: int) -> list[int]:
    """Return the operators that do nothing with a tensor but quantise it, perhaps after an activation."""
    places: list[int] = []
    while len(subgraph.readers[index]) == 1 and index not in subgraph.output_set and len(places) < 2:
        places += subgraph.readers[index]
        reader = subgraph.operators[places[-1]]
        if reader.inputs[0] != index or reader.kind not in (_QUANTISE, *_FUSED_ACTIVATIONS):
            break
        if reader.kind == _QUANTISE:
            return places
        index = reader.writes[0]
    return []


def _with_pads(subgraph: Subgraph) -> Subgraph:
    """TFLite's windows know only one way to pad. For any other, such as PyTorch's with a stride, a PAD makes a copy."""
    tensors = list(subgraph.tensors)

    def padded(operator: Operator) -> Iterator[Operator]:
        if (copy := _padded_source(operator, subgraph)) is None:
            yield operator
            return
        tensors.append(copy)
        yield Operator("Pad", operator.inputs[:1], (len(tensors) - 1,))
        yield replace(operator, inputs=(len(tensors) - 1, *operator.inputs[1:]))

    operators = tuple(added for operator in subgraph.operators for added in padded(operator))
    return replace(subgraph, tensors=tuple(tensors), operators=operators)


def _padded_source(operator: Operator, subgraph: Subgraph) -> Tensor | None:
    pads, strides = operator.options.get("pads", ()), operator.options.get("strides", ())
    if operator.kind not in ("Conv", "QLinearConv", "MaxPool") or not any(pads) or not operator.reads:
        return None
    source = subgraph.tensors[operator.reads[0]]
    sizes, befores, afters = source.shape[2:], pads[: len(pads) // 2], pads[len(pads) // 2 :]
    if not len(sizes) == len(strides) == len(befores) == len(afters) or min(*strides, *(pad + 1 for pad in pads)) < 1:
        return None
    # Of an equal padding, TFLite leaves out what the last window does not reach, and it does so in front first.
    if all(
        before < after or (size - 1) % stride == 0
        for size, stride, before, after in zip(sizes, strides, befores, afters, strict=True)
    ):
        return None
    shape = (*source.shape[:2], *map(sum, zip(sizes, befores, afters, strict=True)))
    return replace(
        source, name=f"{source.name} [padded]", shape=shape, nbytes=dense_bytes(shape, source.dtype), origin=None
    )
