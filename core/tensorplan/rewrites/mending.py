"""Replace the operators that a delegate refuses, fails on or misreads by equal forms that it runs."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from tensorplan._support.units import counted
from tensorplan.graph import Operator, Role, Subgraph
from tensorplan.graph.operators import meaning_of
from tensorplan.graph.operators.meaning import Family
from tensorplan.rewrites import equal_forms
from tensorplan.rewrites.candidate import Candidate, RewriteStep, original_places, original_tensors, with_fixed_sizes
from tensorplan.rewrites.costs import RewriteCosts
from tensorplan.rewrites.unused import without_unused
from tensorplan.rewrites.views import HIGHEST_RANK, NoFormError, ViewBuilder

_MOST_KINDS_NAMED = 5
_MALFORMED = ArithmeticError, IndexError, TypeError, ValueError  # of a damaged operator, whose operands do not match
_PLAIN_TYPES = {"float32": 1, "uint8": 1, "int8": 2}  # each with the version of most operators that first took it
_LAST_DENSE_VERSION = 9  # of FULLY_CONNECTED with 8-bit weights


class Shortfall(NamedTuple):
    """How far a model is from running wholly and rightly on the delegate. Less is better."""

    is_refused: bool
    faulty: int  # operators that it takes, and then computes wrongly or cannot allocate
    on_cpu: int


class DelegateCosts(RewriteCosts):
    """The costs of a runtime that takes only some operators."""

    is_real = False  # or else all operators are taken to run on it
    shortfall = Shortfall(False, 0, 0)
    blocking: frozenset[int] = frozenset()  # the operators that it cannot run

    def rejects(self, alone: Subgraph) -> bool:
        """Say whether the one operator of this subgraph would stay on the CPU, fail, or give wrong values."""
        raise NotImplementedError


def mended(candidate: Candidate, costs: DelegateCosts, *, is_announced: bool = True) -> Candidate:
    """An operator that has no such form stays. Those that another rewrite has made need no step of their own."""
    main, mender = candidate.graph.main, _Mender(candidate.graph.main, costs)
    places = [place for place, operator in enumerate(main.operators) if mender.mend(operator)]
    if not places:
        return candidate
    changed = without_unused(mender.builder.subgraph(main.name, main.inputs, main.outputs))
    changed = with_fixed_sizes(changed, keeps_batch=False)
    steps = [RewriteStep("cure", _description(main, places), original_places(main, places))] if is_announced else []
    # The check of values is shown one result of each kind, but no sum with a mask, which need not be finite.
    operators = (own for place in places if meaning_of(own := main.operators[place]).family is not Family.ELEMENTWISE)
    last_results = {operator.kind: operator.writes[0] for operator in operators}
    shown = [index for index in last_results.values() if mender.is_computed_float(index)]
    candidate = replace(candidate, cut_axes=frozenset(range(HIGHEST_RANK)))
    return candidate.with_main(changed, *steps, results=original_tensors(main, shown if is_announced else []))


def _description(main: Subgraph, places: Sequence[int]) -> str:
    counts = Counter(main.operators[place].kind for place in places).most_common()
    named = ", ".join(f"{count:,} {kind}" for kind, count in counts[:_MOST_KINDS_NAMED])
    others = " and others" if counts[_MOST_KINDS_NAMED:] else ""
    return f"Put {counted(len(places), 'operator')} in an equal form that the GPU runs: {named}{others}."


class _Mender:
    def __init__(self, subgraph: Subgraph, costs: DelegateCosts) -> None:
        self.builder, self._costs, self._outputs = ViewBuilder(subgraph), costs, subgraph.output_set

    def is_computed_float(self, index: int) -> bool:
        tensor = self.builder.tensors[index]
        return (tensor.role, tensor.dtype) == (Role.RUNTIME, "float32")

    def mend(self, operator: Operator) -> bool:
        """Add the operator in the first form that the delegate runs, or else as it is. Say whether it changed."""
        builder, start = self.builder, len(self.builder.operators)
        for form in self._forms(operator):
            try:
                with np.errstate(divide="raise"):
                    form(builder, operator)
            except (NoFormError, *_MALFORMED):
                del builder.operators[start:]
                continue
            added = builder.operators[start:] = list(map(self._in_oldest_version, builder.operators[start:]))
            if all(self._will_vanish(own) or not self._is_rejected(own) for own in added):
                builder.remember(added)
                return added != [operator]
            del builder.operators[start:]
        builder.operators.append(operator)
        builder.remember([operator])
        return False

    def _forms(self, operator: Operator) -> Iterator[equal_forms.Form]:
        tensors = [self.builder.tensors[index] for index in (*operator.reads, *operator.writes)]
        is_fixed = all(tensor.role in (Role.RUNTIME, Role.CONSTANT) and tensor.elements for tensor in tensors)
        if operator.is_custom or not is_fixed or not operator.reads or not operator.writes:
            return
        is_elementwise = meaning_of(operator).family is Family.ELEMENTWISE
        expands = meaning_of(operator).expands_weights and tensors[0].role is Role.CONSTANT
        is_half = operator.kind == "DEQUANTIZE" and tensors[0].dtype == "float16"  # the GPU reads those as they are
        if expands and (is_half or not self._outputs.isdisjoint(operator.writes)):
            return
        if self._is_rejected(operator):
            yield equal_forms.as_it_is
            yield from equal_forms.FORMS.get(operator.kind, equal_forms.ELEMENTWISE if is_elementwise else ())
        elif is_elementwise and self._has_repeating_constant(operator):
            yield from equal_forms.ELEMENTWISE

    def _has_repeating_constant(self, operator: Operator) -> bool:
        """A mask that was worked out in advance may be the same throughout, and each reader would upload it."""
        storages = (self.builder.tensors[index].storage for index in operator.reads)
        is_new = any(storage and storage.is_new for storage in storages)
        return is_new and equal_forms.narrowed_operands(self.builder, operator) != operator.reads

    def _will_vanish(self, operator: Operator) -> bool:
        """Later operators read past a reshape to a high rank."""
        return operator.kind == "RESHAPE" and len(self.builder.shape(operator.writes[0])) > HIGHEST_RANK

    def _is_rejected(self, operator: Operator) -> bool:
        places: dict[int | None, int] = {
            index: place for place, index in enumerate(dict.fromkeys((*operator.reads, *operator.writes)))
        }
        inputs, outputs = (tuple(map(places.get, own)) for own in (operator.inputs, operator.outputs))
        alone = replace(operator, inputs=inputs, outputs=outputs)
        tensors = tuple(self.builder.as_stored(index) for index in places if index is not None)
        return self._costs.rejects(Subgraph("", tensors, (alone,), (), tuple(alone.writes)))

    def _in_oldest_version(self, operator: Operator) -> Operator:
        """A converter gives all operators of a kind the version that the most demanding of them needs."""
        tensors = [self.builder.tensors[index] for index in (*operator.reads, *operator.writes)]
        version = _PLAIN_TYPES.get(tensors[0].dtype, operator.version)
        if operator.kind == "FULLY_CONNECTED":
            version = _LAST_DENSE_VERSION if tensors[1].dtype in _PLAIN_TYPES else operator.version
        elif meaning_of(operator).family not in (Family.SHAPE, Family.ELEMENTWISE):
            return operator
        is_plain = all(len(tensor.shape) <= HIGHEST_RANK for tensor in tensors)
        return replace(operator, version=version) if is_plain and version < operator.version else operator
