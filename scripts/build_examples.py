"""Build the bundled examples: two small models that really run, with random weights, and a record file.

Usage: python scripts/build_examples.py [FOLDER]
"""

import csv
import sys
from pathlib import Path

import numpy as np
from ai_edge_litert import schema_py_generated as schema

from tflite_builder import ModelBuilder

EXAMPLES = Path(__file__).parents[1] / "resources" / "tensorplan_resources" / "examples"
RELU6 = schema.ActivationFunctionType.RELU6


class Network(ModelBuilder):
    """Layers on square float images of batch 1. Each takes tensors and gives a tensor."""

    def __init__(self) -> None:
        super().__init__()
        self._random = np.random.RandomState(0)  # its stream is the same in every numpy release

    def size(self, image: int) -> tuple[int, int]:
        _, side, _, channels = self.graph.tensors[image].shape
        return side, channels

    def layer(self, name: str, kind: str, inputs: list[int], side: int, channels: int, options: object) -> int:
        output = self.tensor(name, (1, side, side, channels))
        self.operator(kind, inputs, [output], options)
        return output

    def weights(self, name: str, shape: tuple[int, ...], channels: int) -> list[int]:
        kernel = self._random.normal(0, 0.1, shape).astype(np.float32)
        bias = np.zeros(channels, np.float32)
        return [self.constant(f"{name}/weights", kernel), self.constant(f"{name}/bias", bias)]

    def conv(self, name: str, image: int, channels: int, kernel: int, stride: int = 1) -> int:
        side, depth = self.size(image)
        options = schema.Conv2DOptionsT(strideW=stride, strideH=stride, fusedActivationFunction=RELU6)
        inputs = [image, *self.weights(name, (channels, kernel, kernel, depth), channels)]
        return self.layer(name, "CONV_2D", inputs, side // stride, channels, options)

    def depthwise(self, name: str, image: int, stride: int) -> int:
        side, depth = self.size(image)
        options = schema.DepthwiseConv2DOptionsT(strideW=stride, strideH=stride, depthMultiplier=1)
        inputs = [image, *self.weights(name, (1, 3, 3, depth), depth)]
        return self.layer(name, "DEPTHWISE_CONV_2D", inputs, side // stride, depth, options)

    def pool(self, name: str, kind: str, image: int, window: int) -> int:
        side, depth = self.size(image)
        options = schema.Pool2DOptionsT(strideW=window, strideH=window, filterWidth=window, filterHeight=window)
        return self.layer(name, kind, [image], side // window, depth, options)

    def upsample(self, name: str, image: int) -> int:
        side, depth = self.size(image)
        size = self.constant(f"{name}/size", np.array([2 * side, 2 * side], np.int32))
        return self.layer(name, "RESIZE_BILINEAR", [image, size], 2 * side, depth, schema.ResizeBilinearOptionsT())

    def concatenate(self, name: str, left: int, right: int) -> int:
        side, channels = self.size(left)[0], self.size(left)[1] + self.size(right)[1]
        return self.layer(name, "CONCATENATION", [left, right], side, channels, schema.ConcatenationOptionsT(axis=3))


def mobilenet_like(path: Path) -> None:
    """Inverted residual blocks: expand, filter, project, and add where the shape is kept."""
    net = Network()
    image = net.tensor("image", (1, 128, 128, 3))
    current = net.conv("stem", image, 12, kernel=3, stride=2)
    for block, (channels, stride) in enumerate([(12, 1), (16, 2), (16, 1), (24, 2), (24, 1), (32, 2), (32, 1)]):
        expanded = net.conv(f"block{block}/expand", current, (3 if block else 2) * net.size(current)[1], kernel=1)
        filtered = net.depthwise(f"block{block}/depthwise", expanded, stride)
        projected = net.conv(f"block{block}/project", filtered, channels, kernel=1)
        if net.size(projected) == net.size(current):
            projected = net.layer(
                f"block{block}/add", "ADD", [current, projected], *net.size(current), schema.AddOptionsT()
            )
        current = projected
    logits = net.conv("logits", net.pool("features", "AVERAGE_POOL_2D", current, window=8), 10, kernel=1)
    net.save(path, [image], [net.layer("scores", "SOFTMAX", [logits], 1, 10, schema.SoftmaxOptionsT(beta=1.0))])


def unet_like(path: Path) -> None:
    """An encoder and a decoder, with skip connections that keep large tensors alive for long."""
    net = Network()
    current = image = net.tensor("image", (1, 128, 128, 3))
    skips = []
    for level, channels in enumerate([8, 12, 16]):
        current = net.conv(f"down{level}/conv", current, channels, kernel=3)
        skips.append(net.conv(f"down{level}/skip", current, channels, kernel=3))
        current = net.pool(f"down{level}/pool", "MAX_POOL_2D", skips[-1], window=2)
    current = net.conv("bottleneck", current, 24, kernel=3)
    for level, skip in reversed(list(enumerate(skips))):
        joined = net.concatenate(f"up{level}/concat", net.upsample(f"up{level}/resize", current), skip)
        current = net.conv(f"up{level}/conv", joined, net.size(skip)[1], kernel=3)
    net.save(path, [image], [net.conv("mask", current, 2, kernel=1)])


def training_step(path: Path) -> None:
    """A compiler's records for one training step: activations wait for their gradients."""
    random, layers, rows = np.random.RandomState(0), 24, []
    for layer in range(layers):
        size = 4096 * int(random.randint(8, 96))
        forward, backward = 2 * layer, 2 * layers + 3 * (layers - 1 - layer)
        rows += [
            (f"layer{layer}/scratch", forward, forward + 2, 4096 * int(random.randint(16, 256))),
            (f"layer{layer}/activation", forward + 1, backward + 2, size),
            (f"layer{layer}/gradient", backward, backward + 4, size),
            (
                f"layer{layer}/update",
                backward + 1,
                backward + int(random.randint(3, 16)),
                4096 * int(random.randint(8, 192)),
            ),
        ]
    with path.open("w", newline="") as file:
        csv.writer(file, lineterminator="\n").writerows([("id", "lower", "upper", "size"), *rows])


def build(folder: Path) -> None:
    mobilenet_like(folder / "mobilenet_like.tflite")
    unet_like(folder / "unet_like.tflite")
    training_step(folder / "training_step.csv")


if __name__ == "__main__":
    build(Path(sys.argv[1]) if len(sys.argv) > 1 else EXAMPLES)
