"""Tensors whose shape depends on data, so that the shape in the file is only a placeholder."""

from tensorplan.graph import Operator, Role, Subgraph

# The operands whose values decide the output's shape.
_SHAPING_SLOTS = {
    kind: slots
    for slots, kinds in {
        (0,): "FILL SPLIT TRANSPOSE_CONV UNIQUE WHERE",
        (1,): "ARG_MAX ARG_MIN BROADCAST_TO EXPAND_DIMS MEAN MIRROR_PAD ONE_HOT PAD PADV2 REDUCE_ALL REDUCE_ANY "
        "REDUCE_MAX REDUCE_MIN REDUCE_PROD RESHAPE RESIZE_BILINEAR RESIZE_NEAREST_NEIGHBOR SEGMENT_SUM "
        "SPARSE_TO_DENSE SUM TILE TOPK_V2 TRANSPOSE",
        (2,): "NON_MAX_SUPPRESSION_V4 NON_MAX_SUPPRESSION_V5 SCATTER_ND",
        (1, 2): "BATCH_TO_SPACE_ND SLICE SPACE_TO_BATCH_ND SPLIT_V",
        (0, 1, 2): "RANGE",
        (1, 2, 3): "STRIDED_SLICE",
    }.items()
    for kind in kinds.split()
}
# LiteRT runs these once, while it prepares the graph, if all that they read is known by then.
_FOLDED = ("CONCATENATION", "GATHER", "MUL", "PACK", "RANGE", "REDUCE_PROD", "RESHAPE", "STRIDED_SLICE", "TILE")


def sized_by_data(subgraph: Subgraph) -> list[int]:
    """The outputs whose size only a run can tell, though their operator's inputs may all have known sizes."""
    known = {index for index, tensor in enumerate(subgraph.tensors) if tensor.role is Role.CONSTANT}
    unsized: list[int] = []
    for operator in subgraph.operators:
        if operator.kind in ("SHAPE", "RANK") or (operator.kind in _FOLDED and known.issuperset(operator.reads)):
            known.update(operator.writes)
        elif not known.issuperset(_shaping_operands(operator)):
            unsized += operator.writes
        elif not operator.is_custom:
            unsized += (index for index in operator.writes if subgraph.tensors[index].dtype == "string")
    return unsized


def of_unknown_size(subgraph: Subgraph) -> list[int]:
    """The tensors for which the file has no size to plan with.

    Unlike `sized_by_data`, this takes any arithmetic on shapes as known, and follows an unknown size downstream.
    """
    tensors = subgraph.tensors
    known = {index for index, tensor in enumerate(tensors) if tensor.role is Role.CONSTANT}
    # A converter that marks open dimensions vouches for the shapes in which it marks none.
    marks_open_axes = any(tensor.is_resizable for tensor in tensors)
    placeholders: set[int] = set()
    for operator in subgraph.operators:
        follows_unknown = not placeholders.isdisjoint(operator.reads)
        if follows_unknown or not known.issuperset(_shaping_operands(operator)):
            placeholders.update(i for i in operator.writes if tensors[i].is_resizable or not marks_open_axes)
        elif operator.kind in ("SHAPE", "RANK") or known.issuperset(operator.reads):
            known.update(operator.writes)
    return [
        index
        for index, tensor in enumerate(tensors)
        if tensor.role is Role.DYNAMIC or (tensor.role is Role.RUNTIME and index in placeholders)
    ]


def _shaping_operands(operator: Operator) -> list[int]:
    slots = _SHAPING_SLOTS.get(operator.kind, ())
    return [index for slot, index in enumerate(operator.inputs) if slot in slots and index is not None]
