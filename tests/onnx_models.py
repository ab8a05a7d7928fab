"""ONNX models from their text form, and what onnxruntime makes of them."""

import numpy as np
import onnx
import onnxruntime
from onnx import helper

SHAPE_ARITHMETIC = """
main (float[batch, 6, width] x) => (y) <int64[1] two = {2}, int64[1] axis = {2}, int64[1] rest = {-1},
                                        float factor = {1.5}, int64 zero = {0}, int64 one = {1}> {
    shape = Shape(x)
    width = Gather(shape, axis)
    half = Div(width, two)
    target = Concat<axis = 0>(rest, two, half)
    split = Reshape(x, target)
    real = Cast<to = 1>(width)
    scaled = Mul(real, factor)
    floored = Floor(scaled)
    count = Cast<to = 7>(floored)
    ones = ConstantOfShape<value = int64[1] {1}>(count)
    places = NonZero(ones)
    steps = Range(zero, count, one)
    is_open = Equal(target, rest)
    closed = Where(is_open, two, target)
    y = Expand(factor, closed)
}"""

CONTROL_FLOW = """
main (float[n, 4] x, bool flag) => (y) <int64 rounds = {3}, int64[2] wide = {1, 8}> {
    kept = Relu(x)
    other = Neg(x)
    chosen = If(flag) <
        then_branch = then () => (t) { big = Tile(kept, wide)  t = ReduceMax<axes = [1]>(big) },
        else_branch = else () => (e) { small = Abs(other)  e = ReduceMin<axes = [1]>(small) }
    >
    last, y = Loop(rounds, "", chosen) <
        body = body (int64 i, bool go, carried) => (still, next, row) {
            still = Identity(go)  next = Add(carried, carried)  row = Mul(next, kept)
        }
    >
}"""

CONVOLUTIONS = """
main (float[batch, 3, height, width] x) => (y) <int64[4] size = {8, 3, 3, 3}, int64[1] channels = {8},
                                                float[4] scales = {1, 1, 4, 4}> {
    weights = ConstantOfShape(size)
    vector = ConstantOfShape(channels)
    convolved = Conv<pads = [1, 1, 1, 1]>(x, weights)
    normal = BatchNormalization(convolved, vector, vector, vector, vector)
    active = Relu(normal)
    pooled = MaxPool<kernel_shape = [4, 4], strides = [4, 4]>(active)
    large = Resize(pooled, "", scales)
    joined = Concat<axis = 1>(large, active)
    y = Erf(joined)
}"""


DURATIONS = """
main (float[n] durations) => (y) <float zero = {0}, float one = {1}, int64[2] wide = {4096, 1}> {
    total = ReduceSum<keepdims = 0>(durations)
    frames = Range(zero, total, one)
    tiled = Expand(frames, wide)
    squared = Mul(tiled, tiled)
    y = ReduceMax<axes = [0]>(squared)
}"""


class OnnxNet:
    """Builds a model with random weights. Its input is called x."""

    def __init__(self, shape, opset=17, seed=0):
        self.nodes, self.weights, self.opset = [], [], opset
        self.inputs = [helper.make_tensor_value_info("x", onnx.TensorProto.FLOAT, shape)]
        self._random = np.random.default_rng(seed)

    def constant(self, values, dtype="int64"):
        self.weights.append(onnx.numpy_helper.from_array(np.asarray(values, dtype), f"c{len(self.weights)}"))
        return self.weights[-1].name

    def random(self, *shape):
        return self.constant(self._random.normal(size=shape) / np.sqrt(np.prod(shape[1:]) or 1), "float32")

    def __call__(self, kind, *inputs, **attributes):
        name = f"t{len(self.nodes)}"
        self.nodes.append(helper.make_node(kind, inputs, [name], f"/block/{kind}_{name}", **attributes))
        return name

    def attention(self, x, width, heads):
        """As torch.onnx exports it, with shapes that are computed from the tensors."""
        tokens = self("Slice", self("Shape", x), self.constant([0]), self.constant([2]))

        def by_heads(order):
            dense = self("Add", self("MatMul", x, self.random(width, width)), self.random(width))
            sizes = self("Slice", self("Shape", dense), self.constant([0]), self.constant([2]))
            shape = self("Concat", sizes, self.constant([heads, width // heads]), axis=0)
            return self("Transpose", self("Reshape", dense, shape), perm=order)

        scores = self("MatMul", by_heads([0, 2, 1, 3]), by_heads([0, 2, 3, 1]))
        mixed = self("MatMul", self("Softmax", scores, axis=3), by_heads([0, 2, 1, 3]))
        shape = self("Concat", tokens, self.constant([width]), axis=0)
        return self("Add", x, self("Reshape", self("Transpose", mixed, perm=[0, 2, 1, 3]), shape))

    def model(self, output):
        result = helper.make_tensor_value_info(output, onnx.TensorProto.FLOAT, None)
        graph = helper.make_graph(self.nodes, "main", self.inputs, [result], self.weights)
        return helper.make_model(graph, opset_imports=[helper.make_opsetid("", self.opset)], ir_version=10)


def denoiser(shape=(1, 3, 192, 256), opset=17):
    net = OnnxNet(shape, opset)
    x = net("Relu", net("Conv", "x", net.random(16, 3, 3, 3), pads=[1] * 4))
    x = net("Relu", net("Conv", x, net.random(16, 16, 3, 3), pads=[1] * 4))
    return net.model(net("Add", net("Conv", x, net.random(3, 16, 3, 3), pads=[1] * 4), "x"))


def encoder(shape=("batch", "tokens", 16), opset=17):
    net = OnnxNet(shape, opset)
    return net.model(net.attention("x", 16, 2))


def outputs_of(model, feeds):
    """`model` is a path or bytes."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    return onnxruntime.InferenceSession(model, options).run(None, feeds)


def parse(text, version=17):
    opsets = f'["" : {version}, "com.microsoft" : 1, "local" : 1]'
    return onnx.parser.parse_model(f"<ir_version: 10, opset_import: {opsets}> {text}")


def save(folder, model, version=17):
    """`model` is text or a ModelProto."""
    path = folder / "model.onnx"
    path.write_bytes((parse(model, version) if isinstance(model, str) else model).SerializeToString())
    return path


def sizes_when_run(path, shapes):
    """The bytes of each node's outputs in one unoptimised run."""
    model = onnx.load(path)
    names = [name for node in model.graph.node for name in node.output if name]
    model.graph.ClearField("output")
    model.graph.output.extend(onnx.ValueInfoProto(name=name) for name in names)
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads, options.log_severity_level = 1, 3
    session = onnxruntime.InferenceSession(model.SerializeToString(), options)
    feeds = {}
    for each in model.graph.input:
        tensor = each.type.tensor_type
        shape = shapes.get(each.name, [size.dim_value for size in tensor.shape.dim])
        feeds[each.name] = np.ones(shape, onnx.helper.tensor_dtype_to_np_dtype(tensor.elem_type))
    return {name: result.nbytes for name, result in zip(names, session.run(names, feeds), strict=True)}
