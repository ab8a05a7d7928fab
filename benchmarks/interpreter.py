"""The `litert` and `xnnpack` figures against the true peak of the heap. This needs glibc and a C compiler."""

import sys
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import tensorplan as tp
from measure import Row
from problems import SHARED

sys.path.append(str(Path(__file__).parents[1] / "scripts"))
import counting_malloc

_ESTIMATED_SHARE, _ESTIMATED_BYTES = 0.15, 1 << 20
_MEASURED_SHARE = 0.03


def interpreter() -> Iterator[Row]:
    models = sorted((SHARED / "corpus/tflite").glob("*.tflite"))
    for target in ("litert", "xnnpack"):
        with TemporaryDirectory() as folder:
            library = counting_malloc.build(Path(folder))
            peaks = {model: peak for model in models if (peak := counting_malloc.true_peak(library, model, target))}
        errors = [(abs(_needed(model, target, None) - peak), peak) for model, peak in peaks.items() if _is_sized(model)]
        within = sum(error <= max(_ESTIMATED_SHARE * peak, _ESTIMATED_BYTES) for error, peak in errors)
        worst = max(error / peak for error, peak in errors if peak > _ESTIMATED_BYTES)
        measured = f"{within} of {len(errors)}; above 1 MiB the worst is {worst:.1%} off"
        yield Row(f"`{target}`, worked out", "within 15% or 1 MiB of the peak", measured, within == len(errors))
        worst = max(abs(_needed(model, target, 1 << 40) / peak - 1) for model, peak in peaks.items())
        measured = f"the worst of {len(peaks)} is {worst:.1%} off"
        yield Row(f"`{target}`, with a verdict", "within 3% of the peak", measured, worst <= _MEASURED_SHARE)


def _is_sized(model: Path) -> bool:
    """Where a size depends on data, the estimate is only a minimum, and says so."""
    return all(part.nbytes is not None for part in tp.load(model, target="litert").beside)


def _needed(model: Path, target: str, budget: int | None) -> int:
    return tp.compare(tp.load(model, target=target), strategies=["runtime"], budget=budget).needed_as_is or 0
