"""The `onnxruntime` figures against the true peak of the heap, and `fit` for it. This needs glibc and a C compiler."""

import lzma
import sys
from collections.abc import Iterator, Mapping
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from huggingface_hub import hf_hub_download

import tensorplan as tp
from measure import Row
from problems import SHARED

sys.path.append(str(Path(__file__).parents[1] / "scripts"))
import counting_malloc

_Inputs = Mapping[str, Any]
_MEASURED_SHARE = 0.05


def _ones(*shape: int, dtype: str = "float32") -> Any:
    return np.ones(shape, dtype)


def _tokens(batch: int, length: int) -> _Inputs:
    return dict.fromkeys(("input_ids", "attention_mask", "token_type_ids"), _ones(batch, length, dtype="int64"))


def _models(folder: Path) -> dict[Path, _Inputs]:
    corpus, cases, random = SHARED / "corpus/onnx", SHARED / "cases/onnx", np.random.default_rng(0)
    (whisper := folder / "whisper.onnx").write_bytes(
        lzma.decompress((cases / "whisper_tiny_encoder.onnx.xz").read_bytes())
    )
    speech = {
        "input": random.integers(14, 60, (1, 100)),
        "input_lengths": [100],
        "scales": np.array([0.667, 1, 0.8], "f"),
    }
    styled = {"input_ids": random.integers(40, 70, (1, 20)), "style": _ones(1, 256) / 10, "speed": _ones(1)}
    from_the_hub: dict[tuple[str, str], _Inputs] = {
        ("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx"): _tokens(4, 512),
        ("Xenova/all-MiniLM-L6-v2", "onnx/model_quantized.onnx"): _tokens(1, 128),
        ("rhasspy/piper-voices", "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"): speech,
        ("onnx-community/Kokoro-82M-v1.0-ONNX", "onnx/model_quantized.onnx"): styled,
    }
    return {
        whisper: {"x": _ones(1, 80, 3000)},
        cases / "denoise.onnx": {"x": _ones(1, 3, 720, 1280)},
        cases / "attention23.onnx": dict.fromkeys("qkv", _ones(1, 6, 1500, 64)),
        cases / "vww_qdq.onnx": {"x": _ones(1, 3, 96, 96)},
        corpus / "densenet121_light.onnx": {"data_0": _ones(1, 3, 224, 224)},
        corpus / "resnet50_light.onnx": {"gpu_0/data_0": _ones(1, 3, 224, 224)},
        corpus / "ppocr_cls.onnx": {"x": _ones(8, 3, 48, 192)},
        corpus / "ppocr_v4_det.onnx": {"x": _ones(1, 3, 960, 960)},
        corpus / "silero_vad.onnx": {"input": _ones(1, 512), "state": _ones(2, 1, 128), "sr": 16000},
        **{Path(hf_hub_download(*place)): inputs for place, inputs in from_the_hub.items()},
    }


def sessions() -> Iterator[Row]:
    with TemporaryDirectory() as name:
        folder, errors = Path(name), []
        library, sample, models = counting_malloc.build(folder), folder / "sample.npz", _models(folder)
        for model, inputs in models.items():
            np.savez(sample, **inputs)
            peak = counting_malloc.true_peak(library, model, "onnxruntime", sample=sample)
            assert peak is not None, model
            needed = tp.compare(tp.load(model, target="onnxruntime", sample=sample), strategies=["runtime"]).needed
            errors.append(abs(needed / peak - 1))
        measured = f"the worst of {len(errors)} is {max(errors):.1%} off"
        yield Row("`onnxruntime`", "within 5% of the peak", measured, max(errors) <= _MEASURED_SHARE)
        for model, most_bytes, most_time in zip(models, (130e6, 554e6 / 3), (1.05, 1.25), strict=False):
            result = tp.fit(model, folder / "fitted.onnx", target="onnxruntime")
            ratio = result.measured_time or 0
            measured = (
                f"{result.before.needed / 1e6:.0f} MB to {result.needed / 1e6:.0f}, in {ratio:.2f} times the time"
            )
            goal = f"{most_bytes / 1e6:.0f} MB, in {most_time} times the time"
            yield Row(f"`fit {model.name}`", goal, measured, result.needed <= most_bytes and ratio <= most_time)
