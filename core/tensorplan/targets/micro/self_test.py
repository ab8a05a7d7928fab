"""A C++ function that runs the model on a made-up input, and compares with what the unplanned model gave here.

To save flash, the input comes from a seed, and each output is recorded as a few sums over all its elements.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tensorplan._support.errors import ExportError
from tensorplan._support.progress import Monitor, Progress
from tensorplan.formats.tflite.format import for_any_runtime
from tensorplan.graph import Graph
from tensorplan.graph.operators.interface import conversions
from tensorplan.rewrites.costs import RewriteCosts
from tensorplan.runtimes.feeds import MULTIPLIER, Pattern
from tensorplan.runtimes.protocol import Failure, Outputs, Run
from tensorplan.runtimes.runtime import KernelSet, Litert, Micro
from tensorplan.targets.micro.host_runtime import host_kernels

_PATTERNS = (Pattern(1, 1), Pattern(3, 37), Pattern(5, 331), Pattern(7, 5, is_positive=True), Pattern(9, 1009))
_MOST_WORK = 5e8  # in multiply-accumulates, for the patterns beyond the first two
_SUMS = 32
_C_TYPES = {"float32": "float", "bool": "bool"} | {
    name: f"{name}_t" for name in ("int8", "uint8", "int16", "int32", "uint32", "int64")
}

_HELPERS = f"""namespace {{

template <typename T>
void fill(TfLiteTensor *input, uint32_t state, size_t run, int shift, float factor) {{
  T *values = static_cast<T *>(input->data.data);
  for (size_t i = 0; i < input->bytes / sizeof(T); ++i) {{
    if (i % run == 0) state *= {MULTIPLIER}u;
    values[i] = static_cast<T>(static_cast<float>(static_cast<int>(state >> 24) + shift) * factor);
  }}
}}

// Sum k is over every n-th element from the k-th on.
template <typename T, size_t n>
bool agrees(const TfLiteTensor *output, size_t count, const float (&sums)[n], float tolerance) {{
  const T *values = static_cast<const T *>(output->data.data);
  for (size_t k = 0; k < n; ++k) {{
    float difference = -sums[k];
    for (size_t i = k; i < count; i += n) difference += static_cast<float>(values[i]);
    if (!(-tolerance <= difference && difference <= tolerance)) return false;
  }}
  return true;
}}

}}  // namespace
"""


class _Expected(NamedTuple):
    position: int  # among the outputs
    elements: int
    sums: NDArray[np.float64]
    tolerance: float


class SelfTest:
    def __init__(self, unplanned: bytes, graph: Graph, monitor: Monitor) -> None:
        self._graph, self._main, self._monitor = graph, graph.main, monitor
        monitor.report(Progress("Recording the outputs for the self-test"))
        trials = self._recorded(unplanned)
        # A saturated output hides errors, so the input that gives the most different values is kept.
        self._pattern = max(trials, key=lambda pattern: _variety(trials[pattern]), default=_PATTERNS[0])
        self._expected = list(self._expectations(trials)) if trials else []
        self._is_telling = any(
            np.abs(_sums(outputs[expected.position]) - expected.sums).max() > expected.tolerance
            for outputs in trials.values()
            for expected in self._expected
        )

    @property
    def notices(self) -> Iterator[str]:
        if not self._expected:
            yield "No output could be recorded here, so the self-test shows only that the model runs."
        elif not self._is_telling:
            yield "The outputs hardly change with made-up inputs, so the self-test can miss a wrong result."

    def lines(self, signature: str) -> Iterator[str]:
        pattern, ends = self._pattern, [self._main.tensors[index] for index in self._main.inputs]
        yield from (_HELPERS, f"{signature} {{")
        for position, tensor in enumerate(ends):
            if tensor.dtype in _C_TYPES:
                shift, factor = pattern.scaling(tensor.dtype)
                arguments = f"interpreter.input({position}), {pattern.seed}, {pattern.run}, {shift}, {_float(factor)}"
                yield f"  fill<{_C_TYPES[tensor.dtype]}>({arguments});"
        yield "  if (interpreter.Invoke() != kTfLiteOk) return false;"
        for position, elements, sums, tolerance in self._expected:
            c_type = _C_TYPES[self._main.tensors[self._main.outputs[position]].dtype]
            yield f"  static const float sums_{position}[] = {{"
            yield from (f"      {', '.join(map(_float, sums[at : at + 8]))}," for at in range(0, len(sums), 8))
            arguments = f"interpreter.output({position}), {elements}, sums_{position}, {_float(tolerance, 2)}"
            yield from ("  };", f"  if (!agrees<{c_type}>({arguments})) return false;")
        yield from ("  return true;", "}")

    def _recorded(self, unplanned: bytes) -> dict[Pattern, Outputs]:
        """LiteRT comes first, since every installation has it, and so writes the same file."""
        from tensorplan.formats.tflite.graph_writer import with_graph

        if any(self._main.tensors[index].dtype not in _C_TYPES for index in self._main.inputs):
            return {}
        graph = for_any_runtime(self._graph)
        try:
            run = Run.of(with_graph(unplanned, graph), graph, with_outputs=True)
        except ExportError:
            return {}
        litert = KernelSet(Litert.name, Litert(), {"kernels": Litert.REFERENCE, "threads": 1})
        found = self._trials(run, litert)
        return found if found or not Micro.is_installed() else self._trials(run, host_kernels(Micro(), [graph]))

    def _trials(self, run: Run, kernels: KernelSet) -> dict[Pattern, Outputs]:
        work = RewriteCosts(self._main).work_of_graph(self._graph)
        trials = {}
        with kernels.runtime as runtime:
            for pattern in _PATTERNS[: 2 + int(_MOST_WORK / work)]:
                result = runtime.run(replace(run, feeds=(pattern,), options=kernels.options), self._monitor)
                if isinstance(result, Failure):
                    break
                if all(np.isfinite(output).all() for output in result.outputs[-1]):
                    trials[pattern] = result.outputs[-1]
        return trials

    def _expectations(self, trials: dict[Pattern, Outputs]) -> Iterator[_Expected]:
        """Kernels may round differently by a step or two, which a last softmax enlarges."""
        main = self._main
        quantised = {outer: main.tensors[inner].quantisation for _, outer, inner in conversions(main)}
        for position, (index, values) in enumerate(zip(main.outputs, trials[self._pattern], strict=True)):
            tensor, writer = main.tensors[index], main.writers.get(index)
            is_custom = writer is not None and main.operators[writer].is_custom  # it may leave elements unwritten
            if tensor.dtype not in _C_TYPES or is_custom or not values.size:
                continue
            if quantisation := quantised.get(index):
                step = float(quantisation.scales[0])
            else:
                step = {"float32": 1e-3 * float(np.abs(values).mean()), "int16": 16}.get(tensor.dtype, 1)
            in_a_sum = max(_sums(values != values.min()).max(), 1)  # those at the bottom are mostly clamped
            spread = np.ptp([_sums(outputs[position]) for outputs in trials.values()], axis=0).max()
            tolerance = step * (1 + 2 * math.sqrt(in_a_sum)) + spread / 16 / in_a_sum
            rounding_of_sums = 1e-5 * _sums(np.abs(values.astype(float))).max()
            yield _Expected(position, values.size, _sums(values), tolerance + rounding_of_sums)


def _sums(values: NDArray[np.generic]) -> NDArray[np.float64]:
    return np.bincount(np.arange(values.size) % _SUMS, values.ravel().astype(float)).astype(np.float64)


def _variety(outputs: Sequence[NDArray[np.generic]]) -> int:
    return sum(len(np.unique(output)) for output in outputs)


def _float(value: float, digits: int = 7) -> str:
    return f"{float(f'{value:.{digits}g}')!r}f"
