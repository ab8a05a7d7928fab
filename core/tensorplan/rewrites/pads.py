"""Fold a PAD into the convolutions after it, where it is just what SAME padding would add."""

from dataclasses import replace

from tensorplan._support.units import counted
from tensorplan.graph import Operator, Subgraph
from tensorplan.graph.operators import axis_rule, meaning_of
from tensorplan.graph.operators.axis_rules import pad_amounts
from tensorplan.graph.operators.meaning import Sliding
from tensorplan.graph.operators.windows import ROWS, window_axes
from tensorplan.rewrites.candidate import Candidate, RewriteStep, original_places, original_tensors
from tensorplan.rewrites.costs import RewriteCosts
from tensorplan.rewrites.unused import without_unused


def fold_pads(candidate: Candidate, costs: RewriteCosts) -> Candidate:
    main = candidate.graph.main
    pads = [place for place, operator in enumerate(main.operators) if _folds(main, operator, costs)]
    if not pads:
        return candidate
    operators, results = list(main.operators), []
    for pad in (main.operators[place] for place in pads):
        for place in main.readers[pad.writes[0]]:
            operators[place] = _folded(operators[place], pad)
            results += operators[place].writes
    description = f"Fold {counted(len(pads), 'PAD')} into the padding of the convolution that follows."
    return candidate.with_main(
        without_unused(replace(main, operators=tuple(operators))),
        RewriteStep("pads", description, original_places(main, pads)),
        results=original_tensors(main, results),
    )


def _folded(reader: Operator, pad: Operator) -> Operator:
    return replace(reader, inputs=(pad.inputs[0], *reader.inputs[1:]), options={**reader.options, "padding": "SAME"})


def _folds(subgraph: Subgraph, pad: Operator, costs: RewriteCosts) -> bool:
    amounts = pad_amounts(pad, subgraph.tensors) if pad.kind == "PAD" and not pad.is_custom else None
    if amounts is None or len(amounts) != 4:
        return False
    source, padded = subgraph.tensors[pad.reads[0]], subgraph.tensors[pad.writes[0]]
    if pad.writes[0] in subgraph.output_set or any(amounts[0] + amounts[3]) or not source.means_the_same_as(padded):
        return False
    if {1, 2} & set(source.open_axes):  # SAME padding changes with the size, and the PAD's does not
        return False
    readers = [subgraph.operators[place] for place in subgraph.readers[pad.writes[0]]]
    return bool(readers) and all(
        _pads_alike(subgraph, reader, pad, amounts[1:3])
        and not costs.miscomputes(_folded(reader, pad), subgraph.tensors)
        for reader in readers
    )


def _pads_alike(subgraph: Subgraph, reader: Operator, pad: Operator, amounts: list[list[int]]) -> bool:
    rule, windows = axis_rule(reader, subgraph.tensors, ROWS), window_axes(reader, subgraph.tensors)
    is_convolution = rule and isinstance(rule.mapping, Sliding) and meaning_of(reader).weights_slot is not None
    if not is_convolution or windows is None or windows[0].is_padded or pad.writes[0] in reader.inputs[1:]:
        return False
    folded = (
        window._replace(size=window.size - sum(own), is_padded=True)
        for window, own in zip(windows, amounts, strict=True)
    )
    return all(
        (new.padding, new.output) == (before, old.output)
        for old, new, (before, _) in zip(windows, folded, amounts, strict=True)
    )
