"""The small tables that hang from a .tflite model's tensors and operators, as the Graph's own values."""

import re
from collections.abc import Mapping
from functools import cache
from typing import Any

import numpy as np
from ai_edge_litert import schema_py_generated as schema
from numpy.typing import NDArray

from tensorplan.graph import Quantisation
from tensorplan.graph.sparsity import SparseLevel, Sparsity


def enum_names(enum: type) -> dict[int, str]:
    return {code: name for name, code in vars(enum).items() if name.isupper()}


_NAMED_OPTIONS = {
    "padding": enum_names(schema.Padding),
    "fused_activation_function": enum_names(schema.ActivationFunctionType),
    "mode": enum_names(schema.MirrorPadMode),
    "kernel_type": enum_names(schema.LSTMKernelType),
    "weights_format": enum_names(schema.FullyConnectedOptionsWeightsFormat),
}


def read_options(operator: Any) -> dict[str, Any]:
    table = schema.BuiltinOptionsCreator(operator.BuiltinOptionsType(), operator.BuiltinOptions())
    options = {_snake_case(name): value for name, value in (vars(table) if table else {}).items()}
    for name in options.keys() & _NAMED_OPTIONS:
        options[name] = _NAMED_OPTIONS[name].get(options[name], "UNKNOWN")
    if table is None and operator.BuiltinOptions2Type() == schema.BuiltinOptions2.StableHLOCompositeOptions:
        composite = schema.BuiltinOptions2Creator(operator.BuiltinOptions2Type(), operator.BuiltinOptions2())
        options["name"] = (getattr(composite, "name", None) or b"").decode(errors="replace")
    return options


def options_table(options: Mapping[str, Any], stored: Any) -> Any:
    """Return a table of the stored one's type with these options. A value that has no name here stays as it was."""
    table = type(stored)()
    fields = {_snake_case(field): field for field in vars(table)}
    for name, value in options.items():
        if name in _NAMED_OPTIONS:
            codes = {text: code for code, text in _NAMED_OPTIONS[name].items()}
            value = codes.get(value, getattr(stored, fields[name]))
        setattr(table, fields[name], value)
    return table


def called_subgraphs(operator: Any, options: Mapping[str, Any]) -> tuple[int, ...]:
    """Return the subgraphs in the schema's order: "then" before "else", and the condition before the body."""
    newer = schema.BuiltinOptions2Creator(operator.BuiltinOptions2Type(), operator.BuiltinOptions2())
    calls: list[int] = []
    for name, value in (*options.items(), *((_snake_case(k), v) for k, v in (vars(newer) if newer else {}).items())):
        if name.endswith("subgraph_index"):
            calls.append(value)
        elif name.endswith("subgraph_indices"):
            calls += vector(value).tolist()
    return tuple(calls)


@cache
def _snake_case(name: str) -> str:
    return re.sub("(?=[A-Z])", "_", name).lower()


def read_quantisation(table: Any) -> Quantisation | None:
    if table is None or not table.ScaleLength():
        return None
    return Quantisation(table.ScaleAsNumpy(), vector(table.ZeroPointAsNumpy()), table.QuantizedDimension())


def read_sparsity(table: Any) -> Sparsity:
    return Sparsity(
        order=tuple(vector(table.TraversalOrderAsNumpy()).tolist()),
        block_map=tuple(vector(table.BlockMapAsNumpy()).tolist()),
        levels=tuple(_level(table.DimMetadata(index)) for index in range(table.DimMetadataLength())),
    )


def _level(table: Any) -> SparseLevel:
    if table.Format() == schema.DimensionType.DENSE:
        return SparseLevel(table.DenseSize())
    segments = schema.SparseIndexVectorCreator(table.ArraySegmentsType(), table.ArraySegments())
    indices = schema.SparseIndexVectorCreator(table.ArrayIndicesType(), table.ArrayIndices())
    return SparseLevel(table.DenseSize(), *(vector(getattr(array, "values", None)) for array in (segments, indices)))


def vector(array: Any) -> NDArray[Any]:
    """Return a vector as an array. The schema gives 0 or None for one that is left out."""
    return array if isinstance(array, np.ndarray) else np.zeros(0, np.int64)
