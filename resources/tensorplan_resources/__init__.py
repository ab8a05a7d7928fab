"""Files that ship with tensorplan: OpenCL kernels and examples."""

from pathlib import Path

# Built by scripts/build_examples.py.
EXAMPLES = tuple(
    Path(__file__).parent / "examples" / name
    for name in ("mobilenet_like.tflite", "unet_like.tflite", "training_step.csv")
)
