"""Say what a split does, in the model's own terms."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from tensorplan._support.units import counted
from tensorplan.graph import Graph, Operator, Role, Subgraph
from tensorplan.graph.labels import JOINT, Labels
from tensorplan.graph.operators import meaning_of
from tensorplan.graph.operators.meaning import Family
from tensorplan.graph.operators.windows import BATCH, COLUMNS, ROWS
from tensorplan.graph.scopes import Scope
from tensorplan.rewrites.candidate import RewriteStep, operators_named, original_places
from tensorplan.rewrites.layers import Layer
from tensorplan.rewrites.pipeline import Pipeline, Stage

_NUMBERED = re.compile(r"(.+?) (\d+)(?: / .*)?")  # a path, up to its first module that has a number
_ROUNDING = " A mean or a sum is then gathered from the stripes, which rounds a little differently."


class Made(NamedTuple):
    pipeline: Pipeline
    is_shared: bool


def steps_of(splits: Sequence[Made], graph: Graph) -> Iterator[RewriteStep]:
    """Attentions that are split in the same way are told as one step, and so are dense layers."""
    groups: dict[object, list[Made]] = {}
    modules = _modules_of(graph) if any(_subject(split.pipeline.stage) for split in splits) else {}
    for split in splits:
        stage = split.pipeline.stage
        is_recurring = _axis_name(stage) in ("heads", "query rows", "tokens")
        groups.setdefault((_subject(stage), _axis_name(stage)) if is_recurring else stage, []).append(split)
    for group in groups.values():
        stage = group[0].pipeline.stage
        places = original_places(
            stage.subgraph, [layer.place for made in group for layer in made.pipeline.stage.layers]
        )
        gathers = any(made.pipeline.stage.gathers for made in group)
        description = _described(group, places, modules) + (_ROUNDING if gathers else "")
        parts = max(len(made.pipeline.marks) for made in group)
        yield RewriteStep("channels" if _axis_name(stage) == "channels" else "stripes", description, places, parts)


def _modules_of(graph: Graph) -> dict[int, Scope]:
    return {at.place: path for at, path in Labels(graph).modules.items() if at.subgraph == graph.entry}


def _described(group: Sequence[Made], places: tuple[int, ...], modules: Mapping[int, Scope]) -> str:
    (first, is_shared), axis = group[0], _axis_name(group[0].pipeline.stage)
    counts = sorted({len(made.pipeline.marks) for made in group})
    if subject := _subject(first.stage):
        parts = counted(counts[0], "part") if len(counts) == 1 else f"{counts[0]} to {counts[-1]} parts"
        return f"Run {subject} {_layers_named(group, modules) or f'({operators_named(places)})'} by {axis}, in {parts}."
    if axis == "channels":
        return f"Run {operators_named(places)} in {counts[0]} groups of channels."
    sharing = f", {len(first.steady)} of which share one subgraph" if is_shared else ""
    stripes = counted(counts[0], "overlapping stripe" if first.stage.overlaps else "stripe")
    return f"Run {operators_named(places)} in {stripes} of {axis}{sharing}."


def _layers_named(group: Sequence[Made], modules: Mapping[int, Scope]) -> str | None:
    """Name them as the tensors' labels do, if they are all places in one list of modules."""
    found = {_layer_of(made.pipeline.stage, modules) for made in group}
    names, numbers = {name for name, _ in found}, sorted({number for _, number in found})
    if len(names) > 1 or not (name := names.pop()):
        return None
    if len(numbers) > 2 and numbers[-1] - numbers[0] == len(numbers) - 1:
        return f"of {name}s {numbers[0]} to {numbers[-1]}"
    *others, last = map(str, numbers)
    return f"of {name}s {', '.join(others)} and {last}" if others else f"of {name} {last}"


def _layer_of(stage: Stage, modules: Mapping[int, Scope]) -> tuple[str, int]:
    """Return the outermost numbered module that has most of its operators, such as ("layer", 2), or no name."""
    matches = (_NUMBERED.fullmatch(JOINT.join(modules.get(layer.place, ()))) for layer in stage.layers)
    counts = Counter((match[1], int(match[2])) for match in matches if match)
    return max(counts, key=counts.__getitem__, default=("", 0))


def _subject(stage: Stage) -> str | None:
    if _axis_name(stage) not in ("heads", "query rows", "tokens"):
        return None
    if _axis_name(stage) == "tokens":
        return "the dense layers" if any(map(_is_product, stage.layers)) else "the norms"
    has_dense = any(_is_product(layer) and _has_weights(stage.subgraph, layer.operator) for layer in stage.layers)
    return "the attention and its dense layers" if has_dense else "the attention"


def _axis_name(stage: Stage) -> str:
    tensors, attentions = stage.subgraph.tensors, _attentions(stage.subgraph)
    for layer in stage.layers:
        if layer.place in attentions:
            if meaning_of(layer.operator).hidden_bytes:
                return "query rows" if layer.axis == len(tensors[layer.output].shape) - 2 else "heads"
            *sizes, keys = tensors[layer.output].shape
            is_last = layer.axis == len(sizes) - 1  # unless an einsum has left the heads there
            return "query rows" if sizes[layer.axis] == keys or (is_last and keys not in sizes) else "heads"
    if any(layer.cuts_weights and _has_weights(stage.subgraph, layer.operator) for layer in stage.layers):
        return "channels"
    windows = [layer for layer in stage.layers if meaning_of(layer.operator).family is Family.WINDOW]
    if not windows and any(map(_is_product, stage.layers)):
        return "tokens"
    layer = (windows or stage.layers)[0]
    shape = tensors[layer.output].shape
    if not layer.operator.kind.isupper() and (windows or len(shape) == 4):  # ONNX has the channels second
        return ("the batch", "channels", "time" if len(shape) == 3 else "rows", "columns", "depth")[min(layer.axis, 4)]
    if len(shape) != 4:
        return "tokens" if attentions else "rows"
    names = {BATCH: "the batch", ROWS: "rows", COLUMNS: "time" if shape[ROWS] == 1 else "columns"}
    return names.get(layer.axis, "channels")


def _is_product(layer: Layer) -> bool:
    return meaning_of(layer.operator).family is Family.CONTRACTION


def _has_weights(subgraph: Subgraph, operator: Operator) -> bool:
    """Say whether it is a layer with weights of its own, and no product of two results."""
    meaning = meaning_of(operator)
    is_constant = len(operator.reads) > 1 and subgraph.tensors[operator.reads[1]].role is Role.CONSTANT
    return not meaning.hidden_bytes and (is_constant or not meaning.takes_any_weights)


def _attentions(subgraph: Subgraph) -> list[int]:
    """Return the places of the fused attentions, and of the softmaxes that lie between products of two results."""
    meanings = [meaning_of(operator) for operator in subgraph.operators]
    telling = [
        (place, meaning.is_softmax)
        for place, (operator, meaning) in enumerate(zip(subgraph.operators, meanings, strict=True))
        if meaning.is_softmax or (meaning.family is Family.CONTRACTION and not _has_weights(subgraph, operator))
    ]
    triples = zip(telling, telling[1:], telling[2:], strict=False)
    between = (own[0] for before, own, after in triples if own[1] and not before[1] and not after[1])
    return sorted({*between, *(place for place, meaning in enumerate(meanings) if meaning.hidden_bytes)})
