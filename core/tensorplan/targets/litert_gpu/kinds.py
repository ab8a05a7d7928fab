"""The operators that ML Drift knows beyond the delegate's, in families."""

from tensorplan.targets.gpu import kinds
from tensorplan.targets.gpu.kinds import named

UNARY = kinds.UNARY | named("CEIL LOGICAL_NOT ROUND STABLEHLO_CBRT")
BINARY = kinds.BINARY | named("ATAN2 BITWISE_XOR LOGICAL_OR RIGHT_SHIFT STABLEHLO_REMAINDER STABLEHLO_SHIFT_LEFT")
REDUCTIONS = kinds.REDUCTIONS | named("REDUCE_ALL REDUCE_ANY")
NORMS = named("odml.group_norm odml.rms_norm custom_call.GroupNorm custom_call.LayerNorm custom_call.RmsNorm")
ATTENTION = "odml.scaled_dot_product_attention"
ONE_INPUT = UNARY | NORMS | named("BITCAST REVERSE_V2 custom_call.PixelShuffle")  # and constants
# It knows these too. Here each is one task on all of its operands.
OPAQUE = named(
    "STABLEHLO_BROADCAST_IN_DIM STABLEHLO_CLAMP TOPK_V2 custom_call.absolute_positional_embedding "
    "custom_call.rotary_positional_embedding odml.cache_update odml.runtime_bmm"
)
KNOWN = (
    (kinds.KNOWN - {"DENSIFY"})
    | ONE_INPUT
    | BINARY
    | REDUCTIONS
    | OPAQUE
    | {"ARG_MAX", "DYNAMIC_UPDATE_SLICE", "EMBEDDING_LOOKUP", ATTENTION}
)
