"""The parts of the arena that the file does not give, estimated for a 64-bit build with the reference kernels.

The constants were fitted to twelve public models. A 32-bit microcontroller has smaller structures, and so needs less.
"""

from collections.abc import Sequence

from tensorplan.graph import Operator, Role, Tensor
from tensorplan.records import round_up
from tensorplan.targets.micro.schedule import ALIGNMENT, Schedule

_TAIL_FIXED, _TAIL_PER_TENSOR, _TAIL_PER_OPERATOR, _TAIL_PER_CHANNEL = 750, 24, 165, 8
_TAIL_PER_LSTM = 550
_TABLES_PER_TENSOR, _TABLES_PER_BUFFER = 32, 40
_ACCUMULATOR_BYTES = 4
_ACCUMULATING = ("MEAN", "SUM", "TRANSPOSE_CONV")
_WEIGHTED = ("CONV_2D", "DEPTHWISE_CONV_2D", "FULLY_CONNECTED", "TRANSPOSE_CONV")
_LSTM = "UNIDIRECTIONAL_SEQUENCE_LSTM"


def tail(schedule: Schedule) -> int:
    total = _TAIL_FIXED
    for subgraph in (schedule.graph.subgraphs[number] for number in schedule.subgraphs):
        total += _TAIL_PER_TENSOR * len(subgraph.tensors) + _TAIL_PER_OPERATOR * len(subgraph.operators)
        total += sum(tensor.nbytes or 0 for tensor in subgraph.tensors if tensor.role is Role.VARIABLE)
        total += sum(_kernel_state(operator, subgraph.tensors) for operator in subgraph.operators)
    return round_up(total, ALIGNMENT)


def scratch(schedule: Schedule) -> int:
    """The largest request of any kernel, as if it came at the peak."""
    requests = (_kernel_scratch(step.operator, schedule.tensors(step)) for step in schedule.steps)
    return round_up(max(requests, default=0), ALIGNMENT)


def planner_tables(schedule: Schedule) -> int:
    """What the head holds while the runtime starts, before there is any tensor in it."""
    tensors = sum(len(schedule.graph.subgraphs[number].tensors) for number in schedule.subgraphs)
    return round_up(_TABLES_PER_TENSOR * tensors + _TABLES_PER_BUFFER * len(schedule.usages), ALIGNMENT)


def _kernel_state(operator: Operator, tensors: Sequence[Tensor]) -> int:
    reads, output = [tensors[index] for index in operator.reads], _output(operator, tensors)
    if output is None:
        return 0
    if "CONV" in operator.kind and output.shape:
        return _TAIL_PER_CHANNEL * output.shape[-1]
    if operator.kind == "READ_VARIABLE":
        return output.nbytes or 0
    if operator.kind == "BATCH_MATMUL":  # it keeps room to transpose its operands
        is_transposed = (operator.options.get("adj_x"), not operator.options.get("adj_y"))
        return sum(tensor.nbytes or 0 for tensor, needed in zip(reads, is_transposed, strict=False) if needed)
    return _TAIL_PER_LSTM if operator.kind == _LSTM else 0


def _kernel_scratch(operator: Operator, tensors: Sequence[Tensor]) -> int:
    reads, output = [tensors[index] for index in operator.reads], _output(operator, tensors)
    if output is None:
        return 0
    total = sum(each.elements for each in reads if each.dtype == "int4") if operator.kind in _WEIGHTED else 0
    if operator.kind in _ACCUMULATING and output.quantisation:
        total += _ACCUMULATOR_BYTES * output.elements
    if operator.kind == "SVDF":  # an accumulator for each filter and for each unit
        total += _ACCUMULATOR_BYTES * output.elements * (max(operator.options.get("rank", 1), 0) + 1)
    if operator.kind == _LSTM:  # four buffers like the cell state
        state = max((each.nbytes or 0 for each in reads if each.role is Role.VARIABLE), default=0)
        total += 4 * round_up(state, ALIGNMENT)
    return total


def _output(operator: Operator, tensors: Sequence[Tensor]) -> Tensor | None:
    return tensors[operator.writes[0]] if operator.writes else None
