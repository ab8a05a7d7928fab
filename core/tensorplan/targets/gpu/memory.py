"""The memory that stands beside the delegate's intermediate tensors."""

from collections.abc import Iterator, Sequence

from tensorplan.graph import Role, Subgraph, Tensor
from tensorplan.problem.deployment import OtherMemory
from tensorplan.problem.layout import ELEMENT_BYTES, FLOAT_OF_PRECISION, Layout, StorageType
from tensorplan.targets.gpu.gpu_info import GpuInfo
from tensorplan.targets.gpu.half_weights import fp16_expanders
from tensorplan.targets.gpu.lowering import Lowering


def device_memory(planned: Sequence[tuple[Subgraph, Sequence[int], Lowering]], gpu: GpuInfo) -> Iterator[OtherMemory]:
    """Yield the weights, variables and staging buffers. Weights are an estimate, since each kernel pads its own."""
    element_bytes = ELEMENT_BYTES[FLOAT_OF_PRECISION[gpu.precision]]
    weights = tuple(
        (subgraph.labels[index], subgraph.tensors[index].elements * element_bytes)
        for subgraph, operators, _ in planned
        for place in sorted(set(operators) - fp16_expanders(subgraph))
        for index in subgraph.operators[place].reads
        if _is_weight(subgraph.tensors[index])
    )
    if weights:
        yield OtherMemory("dense weights on the device", sum(nbytes for _, nbytes in weights), "estimated", weights)
    lowerings = [lowering for *_, lowering in planned]
    if variables := tuple((usage.name, usage.layout.nbytes) for own in lowerings for usage in own.variables):
        yield OtherMemory("variables on the device", sum(nbytes for _, nbytes in variables), "exact", variables)
    values = (usage.value for lowering in lowerings for usage in lowering.usages)
    crossing = [value for value in values if value.is_input or value.is_output]
    if staging := sum(Layout.of(value.shape, StorageType.BUFFER, "float32").nbytes for value in crossing):
        yield OtherMemory("staging buffers for inputs and outputs, at most", staging, "estimated")


def _is_weight(tensor: Tensor) -> bool:
    """Say whether a tensor is a weight.

    Plain integers are shapes, axes and indices, which go into the kernels' code.
    """
    is_parameter = tensor.dtype in ("int32", "int64") and tensor.quantisation is None
    return tensor.role is Role.CONSTANT and tensor.nbytes is not None and not is_parameter
