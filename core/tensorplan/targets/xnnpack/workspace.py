"""The tensors inside the delegate. All its groups of operators share one block for them, the workspace.

Upstream: xnn_subgraph_fusion in src/subgraph.c, xnn_plan_memory in src/runtime.c, and src/memory-planner.c.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

from tensorplan._support.errors import naming_tensors
from tensorplan.graph import Graph, Operator, Role, Subgraph
from tensorplan.graph.ids import TensorId
from tensorplan.graph.operators import weight_expanders
from tensorplan.graph.operators.axis_rules import pad_amounts
from tensorplan.graph.partitions import outputs_of
from tensorplan.graph.tensor_info import TensorInfo
from tensorplan.problem.plans import Plan
from tensorplan.problem.pool import Pool
from tensorplan.problem.records import Records
from tensorplan.targets.xnnpack.packing import packed_weights
from tensorplan.targets.xnnpack.support import BINARY, UNARY

_ALIGNMENT = 64
_EXTRA_BYTES = 16  # kernels may read this far past a tensor's end
_IN_PLACE = UNARY | BINARY | {"EXPAND_DIMS", "RESHAPE", "SOFTMAX"}


@dataclass
class WorkspaceTensor:
    name: str
    info: TensorInfo
    first: int
    last: int


def fused_pads(subgraph: Subgraph, group: Sequence[int]) -> dict[int, int]:
    """Return the padded tensors that vanish into a convolution's own padding, each with the tensor that was padded."""
    members, fused = set(group), {}
    for operator in (subgraph.operators[place] for place in group if subgraph.operators[place].kind == "PAD"):
        readers, amounts = subgraph.readers[operator.writes[0]], pad_amounts(operator, subgraph.tensors)
        if len(readers) != 1 or readers[0] not in members or operator.writes[0] in subgraph.output_set:
            continue
        is_spatial = amounts is not None and len(amounts) == 4 and not any(amounts[0] + amounts[3])
        reader = subgraph.operators[readers[0]]
        if is_spatial and reader.kind in ("CONV_2D", "DEPTHWISE_CONV_2D") and reader.options.get("padding") == "VALID":
            fused[operator.writes[0]] = operator.reads[0]
    return fused


def group_tensors(graph: Graph, number: int, group: list[int], tasks: Sequence[int]) -> Iterator[WorkspaceTensor]:
    """Yield the workspace's tensors for one group. Its inputs and outputs lie in the interpreter's arena instead."""
    subgraph = graph.subgraphs[number]
    pads, constants = fused_pads(subgraph, group), set(weight_expanders(subgraph).values())
    elsewhere = {*outputs_of(subgraph, group), *pads, *constants}
    owners: dict[int, WorkspaceTensor] = {}
    for place in group:
        operator, task = subgraph.operators[place], tasks[place]
        for index in operator.reads:
            if owner := owners.get(pads.get(index, index)):
                owner.last = task
        for index in (index for index in operator.writes if index not in elsewhere and subgraph.tensors[index].nbytes):
            if (source := _overwritten_input(operator, subgraph, owners)) is not None:
                owners[index] = owners[source]
            else:
                owners[index] = WorkspaceTensor(
                    subgraph.labels[index], graph.info(TensorId(number, index), tasks), task, task
                )
                yield owners[index]
        is_computed = any(
            subgraph.tensors[index].role is not Role.CONSTANT and index not in constants
            for index in operator.reads[1:2]
        )
        if is_computed and (nbytes := packed_weights(operator, subgraph.tensors)):
            info = TensorInfo((nbytes,), "uint8", nbytes, task, (task,), use="kernel temporary")
            yield WorkspaceTensor(f"{subgraph.labels[operator.writes[0]]} (packed operand)", info, task, task)


def _overwritten_input(operator: Operator, subgraph: Subgraph, owners: dict[int, WorkspaceTensor]) -> int | None:
    """Return the input whose memory the output takes over. Both must have one reader, and the same size."""
    output = operator.writes[0]
    if operator.kind not in _IN_PLACE or len(subgraph.readers[output]) != 1:
        return None
    inputs = (index for index in operator.reads if index in owners and len(subgraph.readers[index]) == 1)
    return next((index for index in inputs if subgraph.tensors[index].nbytes == subgraph.tensors[output].nbytes), None)


def workspace_pool(tensors: Sequence[WorkspaceTensor]) -> Pool:
    names = [tensor.name for tensor in tensors]
    sizes = [tensor.info.logical_bytes + _EXTRA_BYTES for tensor in tensors]
    with naming_tensors(names):
        records = Records(
            sizes,
            [tensor.first for tensor in tensors],
            [tensor.last for tensor in tensors],
            names=names,
            alignment=_ALIGNMENT,
        )
    return Pool("workspace", records, runtime=_stock_plan, tensors=tuple(tensor.info for tensor in tensors))


def _stock_plan(records: Records, run: Callable[[str], Plan]) -> Plan:
    """XNNPACK too places large tensors first, each in the smallest gap."""
    return replace(run("offsets/greedy-by-size"), strategy="offsets/xnnpack")
