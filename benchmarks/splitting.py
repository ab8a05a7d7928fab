"""What `fit` reaches on attention, audio and norms, and on large images under XNNPACK."""

import lzma
import statistics
import time
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import tensorplan as tp
from measure import Row
from problems import SHARED

_SPLIT = SHARED / "cases/split"
_WHISPER_GOALS = {"litert": 17_000_000, "xnnpack": 47_000_000}
_MOST_TIME, _MOST_SECONDS = 1.1, 60
_BY_HAND: tuple[tuple[str, dict[str, Any], int], ...] = (
    ("attention_int8", {"board": "nano-33-ble"}, 123_408),
    ("conv1d_wide", {"mcu": "cortex-m4"}, 60_544),
    ("conv1d_reshaped", {"board": "nano-33-ble"}, 88_336),
    ("dynamic_range", {"device": "adreno-650", "precision": "fp16"}, 8_100_000),
    ("instance_norm", {"device": "adreno-650"}, 11_800_000),
    ("group_norm_decoder", {"device": "adreno-650"}, 11_800_000),
)
_LARGE_IMAGES = ("split/dynamic_range", "split/instance_norm", "split/group_norm_decoder", "trust/chain_f32")


def whisper() -> Iterator[Row]:
    with TemporaryDirectory() as folder:
        model = Path(folder, "whisper.tflite")
        model.write_bytes(lzma.decompress((_SPLIT / "whisper_tiny_encoder.tflite.xz").read_bytes()))
        for target, goal in _WHISPER_GOALS.items():
            started = time.perf_counter()
            result = tp.fit(model, Path(folder, "written.tflite"), target=target)
            seconds, ratio = time.perf_counter() - started, result.measured_time or 0
            yield Row(
                f"`fit` Whisper's encoder, {target}",
                f"at most {goal:,}, within 10% more time, in under a minute",
                f"{result.before.needed:,} to {result.needed:,} in {seconds:.0f} s; {ratio:.2f} times the time",
                result.needed <= goal and 0 < ratio <= _MOST_TIME and seconds < _MOST_SECONDS,
            )


def other_splits() -> Iterator[Row]:
    with TemporaryDirectory() as folder:
        for name, options, goal in _BY_HAND:
            result = tp.fit(_SPLIT / f"{name}.tflite", Path(folder, "written.tflite"), budget=goal, **options)
            measured = f"{result.before.needed:,} to {result.needed:,}, for {result.chosen.extra_work:.0f}% more work"
            yield Row(f"`fit` {name}, {options}", f"at most {goal:,}", measured, result.needed <= goal)
    results = [tp.fit(SHARED / f"cases/{name}.tflite", target="xnnpack") for name in _LARGE_IMAGES]
    savings = [1 - result.needed / result.before.needed for result in results]
    measured = f"{statistics.median(savings):.0%}, of {', '.join(f'{saving:.0%}' for saving in savings)}"
    yield Row("`fit` large images, xnnpack", "a median saving of 30%", measured, statistics.median(savings) >= 0.3)
