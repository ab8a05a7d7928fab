"""The `litert-gpu` target against the real accelerator, and Whisper's encoder fitted for either GPU target."""

import lzma
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import tensorplan as tp
from measure import Row
from problems import SHARED
from tensorplan._support.progress import Monitor
from tensorplan.runtimes.litert_gpu import Trial, tried
from tensorplan.targets.gpu.proof import run_of

_WORK = "`litert-gpu` against the real accelerator"


def compiled_model() -> Iterator[Row]:
    with TemporaryDirectory() as folder:
        whisper = Path(folder, "whisper.tflite")
        whisper.write_bytes(lzma.decompress((SHARED / "cases/split/whisper_tiny_encoder.tflite.xz").read_bytes()))
        written = Path(folder, "delegate.tflite"), Path(folder, "compiled.tflite")
        result = tp.fit(whisper, written[0], device="adreno-650", precision="fp16")
        assert result.after.problem.delegation is not None
        left = len(result.after.problem.delegation.on_cpu)
        measured = f"{result.before.needed:,} to {result.needed:,}, with {left} on the CPU"
        is_met = result.needed <= 30_000_000 and not left
        yield Row("`fit` Whisper's encoder, Adreno 650", "wholly delegated, in at most 30,000,000", measured, is_met)
        result = tp.fit(whisper, written[1], target="litert-gpu", storage="buffer")
        before, after = result.before.planned_bytes, result.after.planned_bytes
        goal = "at most 12,000,000 of buffers"
        yield Row("`fit` Whisper's encoder, CompiledModel", goal, f"{before:,} to {after:,}", after <= 12_000_000)
        public = sorted((*SHARED.glob("corpus/tflite/*.tflite"), *SHARED.glob("cases/split/*.tflite")))
        yield _against_the_accelerator([*public, whisper, *written])
    yield _tests_that_need_vulkan()


def _tests_that_need_vulkan() -> Row:
    tests = Path(__file__).parents[1] / "tests/core/targets/litert_gpu/test_proof.py"
    ended = subprocess.run([sys.executable, "-m", "pytest", "-q", tests], capture_output=True, text=True, check=False)
    summary = ended.stdout.strip().rpartition("\n")[2]
    is_met = ended.returncode == 0 and "skipped" not in summary
    return Row("The tests that need a Vulkan device", "all pass", summary, is_met)


def _against_the_accelerator(paths: list[Path]) -> Row:
    try:
        device = tp.find_accelerator()
    except tp.DeviceError as error:
        return Row(_WORK, "within 2%", str(error), is_met=False)
    errors = []
    for path in paths:
        for storage in ("texture-2d", "buffer"):
            problem = tp.load(path, target="litert-gpu", storage=storage)
            assert problem._model is not None
            run = run_of(problem._model, Monitor())
            if isinstance(trial := tried(run, "fp16", Monitor(), in_buffers=storage == "buffer", runs=False), Trial):
                ours = tp.compare(problem, strategies=["runtime"]).runtime_total or 0
                errors.append(abs(ours - trial.use.nbytes) / max(trial.use.nbytes, 1))
    measured = f"{errors.count(0)} of {len(errors)} equal on {device}; the worst is {max(errors):.1%} off"
    return Row(_WORK, "within 2%", measured, max(errors) <= 0.02)
