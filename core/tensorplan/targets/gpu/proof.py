"""A rewritten model's values on a real GPU. The delegate itself runs only on phones, so CompiledModel stands in."""

from tensorplan._support.errors import InvalidPlanError
from tensorplan._support.progress import Monitor, Progress
from tensorplan.formats.model_format import format_of
from tensorplan.graph.model import Model
from tensorplan.rewrites.candidate import with_fixed_sizes
from tensorplan.rewrites.costs import RewriteCosts
from tensorplan.runtimes.litert_gpu import Trial, accelerator, tried
from tensorplan.runtimes.protocol import Checked, Failure, GpuUse, Run

_TOLERANCES = {"fp32": 0.002, "fp16": 0.05}  # of an output's size
_QUANTISED_TOLERANCE = 0.15  # the CPU computes in integers, and the GPU in floats
_MOST_WORK_IN_SOFTWARE = 5e10  # in multiply-accumulates, which take lavapipe some minutes


def tolerance(model: Model, precision: str) -> float:
    tensors = (tensor for subgraph in model.graph.subgraphs for tensor in subgraph.tensors)
    return _QUANTISED_TOLERANCE if any(tensor.quantisation for tensor in tensors) else _TOLERANCES[precision]


def run_of(model: Model, monitor: Monitor) -> Run:
    """The accelerator plans when it loads a model, so that must have the shapes that were asked for."""
    graph, content = model.graph, model.content
    if graph.is_resized:
        file_format = format_of(model.suffix)
        marked = file_format.for_rewriting(model, monitor)
        content = file_format.with_graph(model, marked.with_main(with_fixed_sizes(marked.main, keeps_batch=False)))
    return Run.of(content, graph, with_outputs=True)


def is_too_slow(model: Model, device: GpuUse) -> bool:
    return device.is_software and RewriteCosts(model.graph.main).work_of_graph(model.graph) > _MOST_WORK_IN_SOFTWARE


def compare_on_the_gpu(original: Model, written: Model, monitor: Monitor) -> Checked:
    """Compare the written model on the GPU with itself on the CPU, where it was seen to equal the original.

    Raises InvalidPlanError if it differs there, and the original does not.
    """
    if not written.graph.is_tflite or (device := accelerator()) is None:
        return Checked(None, ())
    if is_too_slow(written, device):
        return _unchecked(f"{device.device} would take too long")
    monitor.report(Progress(f"Comparing the values in CompiledModel on {device.device}"))
    after, most = tried(run_of(written, monitor), "fp32", monitor), tolerance(written, "fp32")
    if isinstance(after, Failure) or after.error is None:
        return _unchecked(
            f"it could not be run there ({after.message})" if isinstance(after, Failure) else after.output
        )
    if after.error <= most:
        return Checked(f"CompiledModel on {device.device}", ())
    before = tried(run_of(original, monitor), "fp32", monitor)
    if isinstance(before, Trial) and before.error is not None and before.error <= most and not before.use.on_cpu:
        raise InvalidPlanError(
            f"the rewritten model failed in CompiledModel on {device.device} ({after.output!r} has other values), "
            "and was not written. Please report this as a bug."
        )
    remark = (
        f"In CompiledModel on {device.device}, {after.output!r} is {after.error:.1%} off the CPU's values. "
        "The original does not run rightly and wholly there either. Compare the outputs on your device."
    )
    return Checked(None, (remark,))


def _unchecked(cause: str) -> Checked:
    return Checked(None, (f"The values were not compared on a GPU, since {cause}.",))
