"""Write small .tflite files, for the bundled examples and the tests."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema
from numpy.typing import NDArray

_LAST_DEPRECATED_CODE = 127


class ModelBuilder:
    """`model` and `graph` are the schema's own objects, open to any change before `save`."""

    def __init__(self) -> None:
        self.graph = schema.SubGraphT(tensors=[], operators=[], inputs=[], outputs=[], name="main")
        self.model = schema.ModelT(version=3, subgraphs=[self.graph], operatorCodes=[], buffers=[schema.BufferT()])
        self._codes: dict[str, int] = {}

    def tensor(self, name: str, shape: Sequence[int], dtype: str = "float32", **fields: Any) -> int:
        element_type = getattr(schema.TensorType, dtype.upper())
        self.graph.tensors.append(schema.TensorT(name=name, shape=list(shape), type=element_type, **fields))
        return len(self.graph.tensors) - 1

    def constant(self, name: str, values: NDArray[Any], **fields: Any) -> int:
        self.model.buffers.append(schema.BufferT(data=np.frombuffer(values.tobytes(), np.uint8)))
        return self.tensor(name, values.shape, values.dtype.name, buffer=len(self.model.buffers) - 1, **fields)

    def operator(self, kind: str, inputs: Sequence[int], outputs: Sequence[int], options: Any = None) -> None:
        """A kind that the schema does not list is a custom operator."""
        if kind not in self._codes:
            self._codes[kind] = len(self.model.operatorCodes)
            code = getattr(schema.BuiltinOperator, kind, schema.BuiltinOperator.CUSTOM)
            self.model.operatorCodes.append(
                schema.OperatorCodeT(
                    builtinCode=code,
                    deprecatedBuiltinCode=min(code, _LAST_DEPRECATED_CODE),
                    customCode=kind if code == schema.BuiltinOperator.CUSTOM else None,
                )
            )
        operator = schema.OperatorT(opcodeIndex=self._codes[kind], inputs=list(inputs), outputs=list(outputs))
        if options is not None:
            operator.builtinOptions = options
            operator.builtinOptionsType = getattr(schema.BuiltinOptions, type(options).__name__.removesuffix("T"))
        self.graph.operators.append(operator)

    def save(self, path: Path, inputs: Sequence[int], outputs: Sequence[int]) -> Path:
        self.graph.inputs, self.graph.outputs = list(inputs), list(outputs)
        builder = flatbuffers.Builder()
        builder.Finish(self.model.Pack(builder), file_identifier=b"TFL3")
        path.write_bytes(builder.Output())
        return path
