"""The operators that the GPU takes: one group, the largest."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from tensorplan.graph import Graph, Subgraph
from tensorplan.graph.calls import reachable
from tensorplan.graph.partitions import partitions as groups_of
from tensorplan.problem.delegation import CpuOperator
from tensorplan.targets.gpu.half_weights import fp16_expanders, reading_fp16_directly
from tensorplan.targets.gpu.parse import parse
from tensorplan.targets.gpu.rules import Rules
from tensorplan.targets.gpu.support import first_objection
from tensorplan.targets.gpu.values import ValueGraph

_FP16_WEIGHTS = "it expands fp16 weights, which the GPU reads as they are stored"
_OTHER_GROUP = "it is supported, but the delegate takes only the largest connected group"
_REFUSED = "it is supported, but the delegate gives up on this model"


@dataclass(frozen=True)
class Partition:
    subgraph: Subgraph  # in which fp16 weights are read without their DEQUANTIZE
    operators: list[int]
    blocking: Mapping[int, str] = field(default_factory=dict)  # why the GPU cannot run an operator
    refusal: str | None = None  # why there are no operators
    values: ValueGraph | None = None  # the operators as parsed, which the lowering uses up

    def miscomputed(self, rules: Rules) -> dict[int, str]:
        """Return why the GPU gives wrong values, for each of its operators where it does."""
        causes = (
            (place, first_objection(rules.faults, self.subgraph, self.subgraph.operators[place]))
            for place in self.operators
        )
        return {place: cause for place, cause in causes if cause}

    @property
    def on_cpu(self) -> tuple[CpuOperator, ...]:
        taken, otherwise = set(self.operators), _REFUSED if self.refusal else _OTHER_GROUP
        reasons = {**dict.fromkeys(fp16_expanders(self.subgraph), _FP16_WEIGHTS), **self.blocking}
        return tuple(
            CpuOperator(place, operator.kind, reasons.get(place, otherwise), place in self.blocking)
            for place, operator in enumerate(self.subgraph.operators)
            if place not in taken
        )


def choose_partitions(graph: Graph, rules: Rules) -> dict[int, Partition]:
    """Return what the GPU takes of the entry and, if it takes those, of the branches and loops that the entry runs."""
    partitions = {graph.entry: _choose_partition(graph.main, rules)}
    for number in _branches(graph) if rules.takes_branches else ():
        partitions[number] = _choose_partition(graph.subgraphs[number], rules)
    refusal = rules.obstacle(graph) or next(filter(None, (own.refusal for own in partitions.values())), None)
    if not refusal and any(partition.operators for partition in partitions.values()):
        return partitions
    refusal = refusal or "no operator is supported"
    return {graph.entry: replace(partitions[graph.entry], operators=[], refusal=refusal, values=None)}


def _branches(graph: Graph) -> list[int]:
    operators = (operator for number in reachable(graph) for operator in graph.subgraphs[number].operators)
    return sorted({number for own in operators if own.kind in ("IF", "WHILE") for number in own.calls})


def _choose_partition(stored: Subgraph, rules: Rules) -> Partition:
    """Upstream: GetOpsToReplace in common/model_builder.cc, with FP16GraphPartitionHelper in ../utils.cc."""
    expanders, subgraph = fp16_expanders(stored), reading_fp16_directly(stored)
    operators = list(range(len(subgraph.operators)))
    reasons = {place: rules.support.objection(subgraph, subgraph.operators[place]) for place in operators}
    unsupported = {place: reason for place, reason in reasons.items() if reason and place not in expanders}
    supported = [place for place in operators if place not in unsupported and place not in expanders]
    if unsupported:
        operators = max(groups_of(stored, set(supported)), key=len, default=[])
    # Only parsing shows whether the GPU can run an operator. All are tried, so that one does not hide the next.
    values, fatal = parse(subgraph, operators, rules.parsers)
    failures = parse(subgraph, supported, rules.parsers).failures if len(supported) > len(operators) else fatal
    blocking = unsupported | {place: f"the GPU fails on it, since {cause}" for place, cause in failures.items()}
    return Partition(subgraph, operators, blocking, _failure(subgraph, fatal), values)


def _failure(subgraph: Subgraph, failures: Mapping[int, str]) -> str | None:
    causes = (
        f"it fails on operator {place} ({subgraph.operators[place].kind}), since {cause}"
        for place, cause in failures.items()
    )
    return next(causes, None)
