"""Small models for the gpu target, an operator to a line."""

import numpy as np
from ai_edge_litert import schema_py_generated as schema

import tensorplan as tp
from tflite_builder import ModelBuilder

RELU = schema.ActivationFunctionType.RELU


class Net(ModelBuilder):
    """Tensors are known by name. Those that nothing writes are inputs, and those that nothing reads are outputs."""

    def __init__(self, folder, **inputs):
        super().__init__()
        self.folder, self.index = folder, {}
        for name, shape in inputs.items():
            self.add(name, shape)

    def add(self, name, shape, dtype="float32", **fields):
        if dtype in ("int8", "uint8"):
            fields.setdefault("quantization", schema.QuantizationParametersT(scale=[0.5], zeroPoint=[0]))
        self.index[name] = self.tensor(name, shape, dtype, **fields)

    def subgraph(self, name):
        """Go on in a new subgraph."""
        self.graph = schema.SubGraphT(name=name, tensors=[], operators=[])
        self.model.subgraphs.append(self.graph)

    def shape(self, name):
        return list(self.graph.tensors[self.index[name]].shape)

    def op(self, kind, inputs, outputs, options=None, shape=None, dtype="float32"):
        """An input is a name, an array, a list of integers, or None. Outputs are shaped like the first name."""
        for name in outputs.split():
            if name not in self.index:
                self.add(name, shape or self.shape(next(each for each in inputs if isinstance(each, str))), dtype)
        self.operator(kind, [self._operand(each) for each in inputs], [self.index[n] for n in outputs.split()], options)
        if kind == "BROADCAST_TO":  # LiteRT has no kernel for its first version
            self.model.operatorCodes[self.graph.operators[-1].opcodeIndex].version = 2
        return self

    def conv(self, source, result, channels, size=1, depth=None, **options):
        *outer, own = self.shape(source)
        options = schema.Conv2DOptionsT(strideH=1, strideW=1, **options)
        return self.op(
            "CONV_2D", [source, ones(channels, size, size, depth or own)], result, options, [*outer, channels]
        )

    def concat(self, parts, result):
        shapes = [self.shape(each) if isinstance(each, str) else each.shape for each in parts]
        shape = [*shapes[0][:-1], sum(each[-1] for each in shapes)]
        return self.op("CONCATENATION", parts, result, schema.ConcatenationOptionsT(axis=-1), shape)

    def _operand(self, operand):
        if operand is None or isinstance(operand, str):
            return self.index.get(operand, -1)
        values = operand if isinstance(operand, np.ndarray) else np.array(operand, np.int32)
        return self.constant(f"constant {len(self.graph.tensors)}", values)

    def write(self, outputs=""):
        read = {index for operator in self.graph.operators for index in operator.inputs}
        written = {index for operator in self.graph.operators for index in operator.outputs}
        tensors = self.graph.tensors
        inputs = [
            i for i in self.index.values() if i not in written and not (tensors[i].buffer or tensors[i].isVariable)
        ]
        results = sorted(written - read | {self.index[name] for name in outputs.split()})
        return self.save(self.folder / "model.tflite", inputs, results)

    def load(self, outputs="", device="intel-iris-xe", **options):
        return tp.load(self.write(outputs), device=device, **options)


def ones(*shape, dtype=np.float32):
    return np.ones(shape, dtype)


def tensors(problem):
    return {tensor.name: tensor for tensor in problem.delegation.tensors}


def allocated(problem):
    return " ".join(tensor.name for tensor in problem.delegation.tensors if tensor.pool)


def scratch(problem):
    return [tuple(tensor.shape) for tensor in problem.delegation.tensors if tensor.fate == "scratch"]


def noise(*shape):
    return np.random.default_rng(len(shape)).normal(size=shape).astype(np.float32)
