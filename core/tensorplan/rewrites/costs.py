"""What a rewrite costs on a target, well enough to rank rewrites. The best ones are then really planned."""

import math
from collections.abc import Collection, Iterable, Sequence
from functools import cached_property

from tensorplan.graph import Graph, Operator, Role, Subgraph, Tensor
from tensorplan.graph.operators import hidden_bytes, meaning_of, weight_expanders
from tensorplan.graph.operators.meaning import Family

_TYPICAL_HEAD = 64  # its numbers for each token


class RewriteCosts:
    """The costs for one subgraph. These are for plain bytes, and a target overrides what differs."""

    shares_steps = False  # equal steps can be one subgraph, called with IF
    carries_rows = True  # from one stripe to the next; or else stripes overlap, and compute those rows twice
    gathers = True  # a mean or a sum can be put together from those of stripes
    slices_constants = False  # a constant whose values are not at hand can be cut by an operator, at no cost
    keeps_order = True  # operators run in the order of the file
    grows_in_steps = False  # its memory doubles, so that a finer split often gains nothing
    most_stage_outputs = 1 << 30
    has_all_edges = False  # the graph's control edges keep every order that state and side effects call for
    joins_in_place = False  # slices and concatenations can lie on inputs that they use up
    pads_in_place = False
    most_joined = 1 << 30  # inputs of one CONCATENATION
    early_joins = 1  # the groups in which finished stripes are joined while the stage still runs
    types = frozenset({"float32", "int8", "uint8", "int16", "int32", "int64", "bool"})  # that can be sliced and joined
    ranks = range(1, 6)  # likewise
    dequantises_weights = False  # it computes a layer with float tensors in floats, whatever its weights are
    pads_with_any_value = True
    added_operator_bytes = 0  # of each slice, concatenation or pad, beside its tensors
    subgraph_bytes = 0  # of each one that is added

    # Work is counted in multiply-accumulates.
    work_per_copy = 2.0  # of one element, in a slice, a concatenation or a pad
    work_per_operator = 2_000.0
    work_per_passed_byte = 0.0  # into a called subgraph

    def __init__(self, subgraph: Subgraph) -> None:
        self.subgraph = subgraph

    @cached_property
    def expanders(self) -> frozenset[int]:
        """The places of the operators that only expand weights."""
        return frozenset(weight_expanders(self.subgraph))

    @cached_property
    def planned_bytes(self) -> list[int]:
        """For each tensor, what it takes while it is alive. Weights take nothing, also once they are expanded."""
        writers = self.subgraph.writers
        return [
            self.tensor_bytes(tensor) if tensor.role is Role.RUNTIME and writers.get(index) not in self.expanders else 0
            for index, tensor in enumerate(self.subgraph.tensors)
        ]

    @property
    def sharing_choices(self) -> tuple[bool, ...]:
        """Whether to try a stage with shared steps, without them, or both."""
        return (self.shares_steps,)

    def may_split(self, place: int) -> bool:
        return True

    def may_cut(self, index: int) -> bool:
        """Say whether a stage may begin or end at this tensor."""
        return True

    def miscomputes(self, operator: Operator, tensors: Sequence[Tensor]) -> bool:
        """Say whether the target's kernel is known to give wrong values for this operator."""
        return False

    def slices_by_runs(self, piece: Tensor, times: int = 1) -> bool:
        """Say whether a STRIDED_SLICE is better than a SLICE, to make this piece so many times."""
        return False

    def tensor_bytes(self, tensor: Tensor) -> int:
        return tensor.nbytes or 0

    def operator_bytes(self, place: int) -> int:
        """Return what each further copy of an operator takes beside its tensors."""
        return self.bytes_of_part(place, self.subgraph.operators[place], self.subgraph.tensors)

    def bytes_of_part(self, place: int, part: Operator, tensors: Sequence[Tensor]) -> int:
        """Return that for an operator that does a part of the work at `place`."""
        return 0

    def added_bytes(self, operator: Operator) -> int:
        """Return that for an operator that a rewrite adds."""
        return self.added_operator_bytes

    def scratch_bytes(self, place: int) -> int:
        return self.scratch_of_part(place, self.subgraph.operators[place], self.subgraph.tensors)

    def scratch_of_part(self, place: int, part: Operator, tensors: Sequence[Tensor]) -> int:
        """Return that of an operator that does a part of the work at `place`."""
        return hidden_bytes(part, tensors)

    def margin(self, place: int) -> int | None:
        """Return what an operator needs beyond the larger of its input and output, or None if it needs both whole."""
        return None

    def in_place_operands(self, place: int) -> Collection[int]:
        """Return the tensors of which one gives its bytes to the operator's output, if it dies there."""
        return ()

    def other_entries(self) -> Iterable[tuple[int, "RewriteCosts"]]:
        """Return the other subgraphs that the target plans as wholes of their own, each with its costs."""
        return ()

    @cached_property
    def total_work(self) -> float:
        """The subgraph's own, without that of those that it calls."""
        return sum(self.work(operator, self.subgraph.tensors) for operator in _computing(self.subgraph)) or 1

    def work_of_graph(self, graph: Graph) -> float:
        """Return the work of one inference. A call is taken to run the last subgraph that it names, once."""
        works: dict[int, float] = {}

        def work_of(number: int) -> float:
            if number not in works:
                subgraph = graph.subgraphs[number]
                works[number] = sum(
                    self.work(operator, subgraph.tensors) + sum(map(work_of, operator.calls[-1:]))
                    for operator in _computing(subgraph)
                )
            return works[number]

        return work_of(graph.entry) or 1

    def work(self, operator: Operator, tensors: Sequence[Tensor]) -> float:
        """Return the work of any operator, also of one that the subgraph does not have."""
        return self.work_per_operator + (0 if operator.calls else self._work_on_elements(operator, tensors))

    def _work_on_elements(self, operator: Operator, tensors: Sequence[Tensor]) -> float:
        """An operator that has no weights is taken to do a little for each element."""
        elements = max((tensors[index].elements for index in operator.writes), default=0)
        family, slot = meaning_of(operator).family, meaning_of(operator).weights_slot
        weights = tensors[operator.reads[slot]].shape if slot is not None and slot < len(operator.reads) else ()
        if family is Family.WINDOW and len(weights) == 4:
            filters, height, width, channels = weights
            if operator.kind == "DEPTHWISE_CONV_2D":  # with no input to reuse, each takes twice as long
                return elements * (2 * height * width + 4)
            pixels = tensors[operator.reads[2]].elements // channels if operator.kind == "TRANSPOSE_CONV" else 0
            return (pixels * filters or elements) * height * width * channels + 4 * elements
        if family is Family.CONTRACTION and weights:
            return elements * math.prod(tensors[operator.reads[0]].shape[-1:])
        return elements * (self.work_per_copy if family is Family.SHAPE else 4)


class OnnxCosts(RewriteCosts):
    """For a runtime that takes ONNX as it is. Such runtimes choose their own order, so no stripe waits for another."""

    carries_rows = False
    gathers = False  # the stripes' shares are fixed, but their lengths may stay open
    slices_constants = True
    types = RewriteCosts.types | {"float16", "float64"}
    ranks = range(1, 9)

    def may_cut(self, index: int) -> bool:
        """An operator between a DequantizeLinear and a QuantizeLinear runs in integers, unless they are parted."""
        operators, writer = self.subgraph.operators, self.subgraph.writers.get(index)
        is_dequantised = writer is not None and operators[writer].kind == "DequantizeLinear"
        is_quantised = any(operators[place].kind == "QuantizeLinear" for place in self.subgraph.readers[index])
        return writer is None or not (is_dequantised or is_quantised)

    def _work_on_elements(self, operator: Operator, tensors: Sequence[Tensor]) -> float:
        if scores := hidden_bytes(operator, tensors) // 4:
            return scores * (2 * _TYPICAL_HEAD + 4)
        if meaning_of(operator).family is not Family.WINDOW or len(operator.reads) < 2:
            return super()._work_on_elements(operator, tensors)
        pixels = tensors[operator.reads[0] if operator.kind == "ConvTranspose" else operator.writes[0]].elements
        return pixels * (math.prod(max((tensors[index].shape for index in operator.reads[1:]), key=len)[1:]) + 4)


def _computing(subgraph: Subgraph) -> list[Operator]:
    expanders = weight_expanders(subgraph)
    return [operator for place, operator in enumerate(subgraph.operators) if place not in expanders]
