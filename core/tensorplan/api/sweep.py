"""Memory as one dimension of a model's inputs grows, and the largest value of it that fits."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from threading import Event
from typing import Any

from tensorplan._support.errors import InputError
from tensorplan._support.files import reading
from tensorplan._support.presentable import Presentable
from tensorplan._support.progress import Monitor, Progress, ProgressCallback
from tensorplan._support.units import given_bytes
from tensorplan.api.arguments import checked
from tensorplan.api.compare import compare
from tensorplan.engine.loader import Loader, require_model
from tensorplan.formats.model_reader import ModelReader
from tensorplan.formats.sources import Source, path_of
from tensorplan.graph.inputs import (
    UNNAMED,
    ModelInput,
    ShapeError,
    Shapes,
    UnknownShapesError,
    described,
    find_input,
    named_sizes,
    size_of,
    terms,
)
from tensorplan.planning.comparison import Answer, Comparison
from tensorplan.problem.problem import Problem
from tensorplan.strategies.clock import DEFAULT_TIME_LIMIT

# A named dimension, wherever it occurs; or an input's name and an axis.
Place = str | tuple[str, int]

# Strides and patches make models valid only at multiples of some step, and this is the largest step looked for.
_LONGEST_GAP = 64
_GLANCE = DEFAULT_TIME_LIMIT / 30


@dataclass(frozen=True)
class SweepPoint:
    """The memory at one value, or the reason why there is no figure.

    The model is then not valid there, unless the verdict is "unknown": this machine could not work out its shapes.
    """

    value: int
    total: int | None = None
    runtime_total: int | None = None
    fits: bool | None = None  # None without a budget or a device, and where the verdict is "unknown"
    reason: str | None = None
    needed: int | None = None
    verdict: Answer | None = None


@dataclass(frozen=True, repr=False)
class Sweep(Presentable):
    points: tuple[SweepPoint, ...]  # in ascending order
    # That fits. None if none does, without a budget or a device, and if the next value could not be planned here.
    largest: int | None
    problem: Problem | None  # at `largest`, or else at the smallest valid value: see its warnings and inputs


@checked()
def sweep(
    path: Source,
    along: str | Sequence[Place],
    values: Sequence[int],
    *,
    inputs: Shapes | None = None,
    subgraph: str | int | None = None,
    budget: int | str | None = None,
    samples: int = 12,
    time_limit: float = DEFAULT_TIME_LIMIT,
    on_point: Callable[[SweepPoint], None] | None = None,
    progress: ProgressCallback | None = None,
    cancel: Event | None = None,
    **options: Any,
) -> Sweep:
    """Plan a model at evenly spread values of one dimension, and bisect for the largest of `values` that fits.

    Args:
        along: a dimension's name, or a list of names and (input, axis) pairs, which all take each value.
        values: those to choose from, such as `range(32, 2049, 32)`.
        inputs: the shapes to start from, where the model leaves other dimensions open.
        samples: how many values to plan for the curve. The bisection adds its own.
        time_limit: for each value at which only a longer search could make the plan fit.
        on_point: gets each point as soon as it is there, in no particular order.
        options: any other arguments of `load`, such as `target`, `device` and `member`.
    """
    budget = given_bytes(budget)
    source = path_of(path)
    require_model(source, "only a model has dimensions to sweep")
    ascending = values if isinstance(values, range) and values.step > 0 else sorted(set(values))
    if not ascending or ascending[0] < 1 or samples < 2:
        raise InputError("A sweep needs values of 1 or more, and 2 samples or more.")
    loader, monitor = Loader.of(source, **options), Monitor(progress, cancel)
    with loader.reader(source, subgraph) as model:
        with reading(source):
            axes = _axes(model.inputs, [along] if isinstance(along, str) else along)
        moving, chosen = _moving(model.inputs, axes), _chosen(model.inputs, inputs or {}, axes)
        chosen = frozenset(port.name for port in model.inputs) if loader.sample else chosen

        def problem_at(value: int) -> Problem:
            shapes = _shapes(model, inputs or {}, loader.dim or {}, axes, value, monitor)
            swept = replace(loader, dim={name: size for name, size in (loader.dim or {}).items() if name not in moving})
            swept, resized = swept.opened(model, shapes, monitor)
            return swept.problem_of(replace(resized, graph=replace(resized.graph, given_inputs=chosen)), monitor)

        search = _SweepRunner(ascending, problem_at, budget, time_limit, on_point, monitor, source)
        return search.run(samples)


def _axes(inputs: Sequence[ModelInput], along: Sequence[Place]) -> set[tuple[str, int]]:
    advice = f"The inputs are: {described(inputs)}."
    if not along or any(isinstance(place, int) for place in along):
        raise InputError(f"a sweep needs a dimension's name, or a list of (input, axis) pairs. {advice}")
    axes = set()
    for place in along:
        found = {
            (model_input.name, axis)
            for model_input in (inputs if isinstance(place, str) else [find_input(inputs, place[0])])
            for axis, size in enumerate(model_input.dimensions)
            if place in (size, (model_input.name, axis), (model_input.name, axis - len(model_input.dimensions)))
        }
        if not found:
            raise InputError(f"the model has no dimension {place!r}. {advice}")
        axes |= found
    return axes


def _moving(inputs: Sequence[ModelInput], axes: set[tuple[str, int]]) -> set[str]:
    """Return the names of the swept dimensions."""
    declared = (
        model_input.dimensions[axis] for model_input in inputs for name, axis in axes if name == model_input.name
    )
    return {size for size in declared if isinstance(size, str) and size != UNNAMED}


def _chosen(inputs: Sequence[ModelInput], given: Shapes, axes: set[tuple[str, int]]) -> frozenset[str]:
    """Return the inputs that have no open size but the batch and the swept ones. The others keep what is stored."""
    return frozenset(
        model_input.name
        for model_input in inputs
        if model_input.name in given or all((model_input.name, axis) in axes for axis in model_input.open_sizes)
    )


def _shapes(
    model: ModelReader, given: Shapes, dim: Mapping[str, int], axes: set[tuple[str, int]], value: int, monitor: Monitor
) -> Shapes:
    """Return the input shapes with `value` on the swept axes. A named dimension changes in every input that has it."""
    moving = dict.fromkeys(_moving(model.inputs, axes), value)

    def moved(each: ModelInput, start: Sequence[int | str], named: Mapping[str, int]) -> list[Any]:
        sizes = list(start)
        for axis, declared in enumerate(each.dimensions[: len(sizes)]):
            if (each.name, axis) in axes:
                sizes[axis] = value
            elif isinstance(declared, str) and moving.keys() & {declared, *terms(declared)}:
                sizes[axis] = size_of(declared, {**named, **moving}) or sizes[axis]
        return sizes

    filled = {model_input.name: moved(model_input, model_input.dimensions, dim) for model_input in model.inputs}
    complete = {name: shape for name, shape in filled.items() if not any(isinstance(size, str) for size in shape)}
    # A shape that the user gave has the swept dimension at its starting value, which must not clash with this one.
    started = named_sizes(
        [
            replace(model_input, shape=tuple(given[model_input.name]))
            for model_input in model.inputs
            if model_input.name in given
        ]
    )
    known = {name: size for name, size in {**dim, **moving}.items() if name not in moving or name not in started}
    start = model.inputs_at(complete | dict(given), monitor, known)
    return {
        model_input.name: moved(model_input, model_input.example, named_sizes(start) | dict(dim))
        for model_input in start
    }


def _point(value: int, result: Comparison) -> SweepPoint:
    return SweepPoint(
        value, result.total, result.runtime_total, result.fits, needed=result.needed, verdict=result.verdict
    )


@dataclass
class _SweepRunner:
    """One sweep. The bisection assumes that memory grows with the value."""

    values: Sequence[int]
    problem_at: Callable[[int], Problem]
    budget: int | None
    time_limit: float
    on_point: Callable[[SweepPoint], None] | None
    monitor: Monitor
    source: Path

    def __post_init__(self) -> None:
        # All by place among the values.
        self._points: dict[int, SweepPoint] = {}
        self._problems: dict[int, Problem] = {}
        self._reasons: dict[int, str] = {}
        self._unanswered: set[int] = set()

    def run(self, samples: int) -> Sweep:
        count = len(self.values)
        starts = sorted({(count - 1) * step // (samples - 1) for step in range(samples)})
        for done, (start, end) in enumerate(zip(starts, [*starts[1:], count], strict=True)):
            self.monitor.report(Progress(f"Planning at {self.values[start]:,}", done / len(starts)))
            if self._valid_near(start, end) is None:
                self._add(start, SweepPoint(self.values[start], reason=self._reasons[start]))
        largest = self._bisect() if any(self._points[place].verdict for place in self._problems) else None
        shown = min(self._problems, default=0) if largest is None else largest
        if largest is not None and self._next_tried(largest) in self._unanswered:
            largest = None
        return Sweep(
            tuple(self._points[place] for place in sorted(self._points)),
            None if largest is None else self.values[largest],
            self._problems.get(shown),
        )

    def _bisect(self) -> int | None:
        """Return the place of the largest value that fits.

        All along, `low` fits or is -1, and nothing from `high` on does.
        """
        low = max((place for place, point in self._points.items() if point.fits), default=-1)
        high = self._next_tried(low)
        while high - low > 1:
            middle = (low + high) // 2
            self.monitor.report(Progress(f"Looking for the largest value that fits, near {self.values[middle]:,}"))
            valid = self._valid_near(middle, high)
            if valid is not None and self._points[valid].fits:
                low = valid
            else:
                high = middle if valid is None else valid
        return None if low < 0 else low

    def _next_tried(self, after: int) -> int:
        """Return the next place at which the model was not found to be invalid."""
        return min(
            (place for place in self._problems.keys() | self._unanswered if place > after), default=len(self.values)
        )

    def _valid_near(self, start: int, end: int) -> int | None:
        return next(filter(self._may_be_valid, self._likeliest_first(start, end)), None)

    def _likeliest_first(self, start: int, end: int) -> Iterator[int]:
        """Yield places to try: `start`, and then its neighbours whose values are multiples of the highest powers of
        two.
        """
        yield start
        near = range(start + 1, min(start + _LONGEST_GAP, end))
        yield from sorted(near, key=lambda place: -(self.values[place] & -self.values[place]))

    def _may_be_valid(self, place: int) -> bool:
        if place not in self._points and place not in self._reasons:
            self.monitor.raise_if_cancelled()
            try:
                self._problems[place] = self.problem_at(self.values[place])
            except ShapeError as error:
                self._reasons[place] = str(error).removeprefix(f"{self.source}: ")
            except UnknownShapesError as error:
                self._unanswered.add(place)
                reason = str(error).removeprefix(f"{self.source}: ")
                self._add(place, SweepPoint(self.values[place], reason=reason, verdict="unknown"))
            else:
                result = self._compare(self._problems[place])
                self._problems[place] = result.problem
                self._add(place, _point(self.values[place], result))
        return place not in self._reasons

    def _compare(self, problem: Problem) -> Comparison:
        def within(seconds: float) -> Comparison:
            return compare(problem, budget=self.budget, time_limit=seconds, cancel=self.monitor.cancel)

        glance = within(min(_GLANCE, self.time_limit))
        return within(self.time_limit) if glance.budget_answer == "not-found" else glance

    def _add(self, place: int, point: SweepPoint) -> None:
        self._points[place] = point
        if self.on_point is not None:
            self.on_point(point)
