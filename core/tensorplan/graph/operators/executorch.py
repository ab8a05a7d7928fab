"""What the operators of an ExecuTorch program mean. They go by their names with the overload: "aten::add.out"."""

from tensorplan.graph.operators.meaning import Family, Meaning

VIEW, COPY_INDEX = "executorch_prim::et_view.default", "executorch_prim::et_copy_index.tensor"

# ExecuTorch's own operators. They write nothing but their results, and do not care where their operands lie.
_OWN_LIBRARIES = ("aten", "dim_order_ops", "executorch_prim", "quantized_decomposed", "et_copy")


def _aten(names: str) -> list[str]:
    return [f"aten::{name}" if "." in name else f"aten::{name}.out" for name in names.split()]


_UNARY = _aten(
    "abs ceil clamp cos elu erf exp expm1 floor gelu hardtanh leaky_relu log log1p logical_not neg reciprocal relu "
    "round rsqrt sigmoid sign sin sqrt tanh add.Scalar_out sub.Scalar_out rsub.Scalar_out mul.Scalar_out "
    "div.Scalar_out pow.Tensor_Scalar_out"
)
_WITH_SEVERAL = _aten("add sub mul div maximum minimum logical_and logical_or where.self_out")
_NORMALISING = _aten("_native_batch_norm_legit_no_training _softmax")
_COPIES = [*_aten("clone alias_copy"), "dim_order_ops::_clone_dim_order.out", "dim_order_ops::_to_dim_order_copy.out"]

MEANINGS = {
    **dict.fromkeys((*_UNARY, *_WITH_SEVERAL), Meaning(Family.ELEMENTWISE)),
    **dict.fromkeys(_aten("convolution avg_pool2d max_pool2d_with_indices"), Meaning(Family.WINDOW)),
    **dict.fromkeys(_aten("mm addmm bmm linear"), Meaning(Family.CONTRACTION)),
    **dict.fromkeys(_aten("rand randn native_dropout"), Meaning(is_random=True)),
}

# By operator, the arguments whose bytes its first result may take, if they have its shape, type and order. This is
# how the kernels of one release happen to work, and no promise of ExecuTorch's.
IN_PLACE_KERNELS = "the portable and optimized kernels of ExecuTorch 1.6.0"
IN_PLACE_SLOTS = {
    **dict.fromkeys((*_UNARY, *_NORMALISING, *_COPIES), (0,)),
    **dict.fromkeys(_WITH_SEVERAL, (0, 1, 2)),
    "aten::copy.out": (0, 1),
}


def is_own(name: str) -> bool:
    """Backends for signal processors add operators such as aten::_cat_nop, which rely on their operands' places."""
    return name.partition("::")[0] in _OWN_LIBRARIES and "_nop" not in name


def updates_its_operand(name: str) -> bool:
    """Say whether it changes its first argument, as aten::index_put_ does. aten::__and__ does not."""
    bare = name.partition(".")[0]
    return name == COPY_INDEX or (bare.endswith("_") and not bare.endswith("__"))


def short_name(name: str) -> str:
    """ "aten::_softmax.out" gives "softmax"."""
    return name.rpartition("::")[2].partition(".")[0].lstrip("_")
