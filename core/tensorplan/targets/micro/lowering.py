"""From a graph to the head's records, and what the user should know about them."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from tensorplan._support.errors import ExportError, InputError
from tensorplan._support.integers import round_up
from tensorplan.formats.tflite import offline_plan
from tensorplan.formats.tflite.offline_plan import Offsets
from tensorplan.graph import Graph
from tensorplan.problem.bounds import peak_breadth
from tensorplan.problem.deployment import OtherMemory, counted_part
from tensorplan.problem.notices import Finding, Notice, Topic
from tensorplan.problem.problem import Problem
from tensorplan.problem.records import Records
from tensorplan.targets import model_notices
from tensorplan.targets.micro import cores, notices, planned_file, vela
from tensorplan.targets.micro.arena_size import ArenaSize, arena_size
from tensorplan.targets.micro.head import runtime_placement
from tensorplan.targets.micro.kernels import Build, build_for
from tensorplan.targets.micro.kernels.call import ALIGNMENT
from tensorplan.targets.micro.numbering import Numbering, is_portable
from tensorplan.targets.micro.options import BOARD, KERNELS, MCU, RELEASE, TAIL_BUDGET, resolved
from tensorplan.targets.micro.planned_file import PlannedFor
from tensorplan.targets.micro.pool import HeadPool
from tensorplan.targets.micro.schedule import Schedule
from tensorplan.targets.micro.support import obstacles
from tensorplan.targets.options import OVERHEAD, OVERLAP, TargetOptions


@dataclass(frozen=True)
class MicroLowering:
    """What deploying and exporting need to know of the model."""

    schedule: Schedule
    head: HeadPool
    faults: tuple[Notice, ...]  # why the file's offline plan cannot be used
    options: TargetOptions

    @property
    def is_stock(self) -> bool:
        """Whether the unchanged file gets the stock layout. The runtime misreads weights after the flatbuffer."""
        return not (self.head.carried or self.faults or self.has_appended_data)

    @property
    def has_appended_data(self) -> bool:
        return any(storage.is_appended for storage in self.schedule.graph.storages)

    def may_need_rearranging(self, records: Records) -> bool:
        """Say whether the runtime might not find the gaps that a plan of these records has for the scratch."""
        scratch = self.schedule.scratch
        has_several = len({usage.first for usage in scratch}) < len(scratch)
        return has_several or any(usage.name not in (records.names or ()) for usage in scratch[:1])

    @cached_property
    def _numbering(self) -> Numbering:
        return Numbering(self.schedule.stored)

    def fillers(self, offsets: Offsets) -> int:
        """Return how many constants are added, so that every copy of the runtime reads this plan alike."""
        return self._numbering.fillers if self.schedule.is_deployable and self._numbering.applies_to(offsets) else 0

    def size(self, offsets: Offsets, *, as_is: bool = False) -> ArenaSize:
        """Return the arena of the model that `model` writes with this plan, or `as_is` of the file that has it."""
        fillers = 0 if as_is else self.fillers(offsets)
        return arena_size(self.schedule, offsets, is_split=self.options[TAIL_BUDGET] is not None, fillers=fillers)

    def model(self, original: bytes, offsets: Offsets | None) -> bytes:
        """Return the model at the planned shapes, with this offline plan or else with what it has."""
        build, stored = self.schedule.build, self.schedule.stored
        if offsets is None:
            return planned_file.with_plan(original, None, None, stored) if stored.is_resized else original
        note = PlannedFor(build.mcu, build.kernels, build.release, after_vela=stored.is_for_npu)
        if self._numbering.applies_to(offsets) and (renumbered := self._renumbered(original)):
            return planned_file.with_plan(renumbered, self._numbering.offsets(self._settled(offsets)), note)
        return planned_file.with_plan(original, offsets, note, stored if stored.is_resized else None)

    def _settled(self, offsets: Offsets) -> Offsets:
        """Fix the tensors whose entries had to stay open, where the runtime would put them. New numbers free those."""
        floating = self.schedule.floating.difference(self.schedule.scratch)
        placement = runtime_placement(self.schedule, offsets) if floating else {}
        places = {usage.number: placement[usage] for usage in floating if usage in placement}
        return [places.get(number, offset) for number, offset in enumerate(offsets)]

    def _renumbered(self, original: bytes) -> bytes | None:
        """Return None if the file has an index that cannot be followed, and this runtime does not need it changed."""
        from tensorplan.formats.tflite.graph_writer import require_renumberable, with_graph

        try:
            require_renumberable(original, self.schedule.stored)
        except ExportError:
            if self.schedule.build.library.has_subgraph_bases:
                return None
            raise
        return with_graph(original, self._numbering.graph)

    def beside(self, size: ArenaSize, planned: int) -> tuple[OtherMemory, ...]:
        """Return all the memory beside a plan of `planned` bytes."""
        weights = model_notices.weights_part("weights", self.schedule.graph)
        return (*(part for part in self._in_arenas(size, planned) if part.nbytes != 0), *weights)

    def _in_arenas(self, size: ArenaSize, planned: int) -> Iterator[OtherMemory]:
        overhead, second_arena = self.options[OVERHEAD], self.options[TAIL_BUDGET]
        if overhead is not None:
            yield counted_part("overhead", overhead, "as stated")
        else:
            head = max(size.head, planned)
            rest = max(size.total - head - (size.tail if second_arena is None else 0), 0)
            yield counted_part("kernel scratch", head - planned, size.certainty, is_avoidable=True)
            yield counted_part("start-up room" if rest >= ALIGNMENT else "alignment", rest, size.certainty)
            if self.schedule.unknown_operators:
                yield OtherMemory("memory of custom operators", None, "unknown")
        if second_arena is not None:
            yield OtherMemory(
                "persistent tail",
                round_up(size.tail, ALIGNMENT),
                size.certainty,
                limit=second_arena,
                memory="the second arena",
                kind="state",
            )
        elif overhead is None:
            share = self.schedule.build.library.tail_error if self.schedule.graph.is_tflite else 1
            error = math.ceil(share * size.tail)
            yield counted_part(
                "persistent tail",
                size.tail,
                size.certainty,
                error=(error, error),
                kind="state",
                advice="A second arena could hold it.",
            )


def lowering_of(problem: Problem) -> MicroLowering:
    assert isinstance(problem._lowering, MicroLowering)
    return problem._lowering


def build_of(options: TargetOptions) -> Build:
    return build_for(options[MCU], options[KERNELS], options[RELEASE])


def lower(graph: Graph, options: TargetOptions) -> MicroLowering:
    """`options` has been through `resolved`."""
    build = build_of(options)
    carried, faults = _carried_plan(graph, build)
    schedule = Schedule(graph, build, carried)
    # A stated overhead stands for the scratch too. Vela's plan is for the tensors, and the runtime adds the rest.
    with_scratch = options[OVERHEAD] is None and not graph.is_for_npu
    head = HeadPool(schedule, carried, options[OVERLAP] and graph.is_tflite, with_scratch)
    return MicroLowering(schedule, head, faults, options)


def _carried_plan(graph: Graph, build: Build) -> tuple[Offsets | None, tuple[Notice, ...]]:
    """Return the file's plan if it can be decoded, and why this runtime cannot use it."""
    if vela.has_stale_plan(graph):
        return None, (vela.STALE_PLAN,)
    try:
        carried = offline_plan.decode(graph) if graph.entry == 0 else None
    except InputError as error:
        return None, (Notice(f"{error} Write a new plan into it.", topic=Topic.FAULT),)
    if carried and not build.library.has_subgraph_bases and not is_portable(graph, carried):
        return carried, (Notice(notices.NOT_PORTABLE, topic=Topic.FAULT),)
    return carried, ()


def to_problem(graph: Graph, options: TargetOptions) -> Problem:
    is_guessed = options[RELEASE] is None
    options, about_note = _with_recorded_kernels(graph, resolved(options))
    if is_guessed and (lacking := _lacking(graph, options)):
        cause = f"{build_of(options).library.title} has no {lacking}"
        about_note.append(Notice(f"The figures are for today's TFLite Micro, since {cause}.", topic=Topic.DANGER))
        options = options.with_values({RELEASE: cores.CURRENT})
    lowering = lower(graph, options)
    schedule, head, build = lowering.schedule, lowering.head, lowering.schedule.build
    stock, peak = lowering.size(head.stock_offsets), peak_breadth(head.pool.records)
    board = cores.find_board(name) if (name := options[BOARD]) else None
    choices = {"mcu": build.mcu, "kernels": build.kernels, "board": options[BOARD]}
    choices["release"] = None if build.release == cores.CURRENT else build.release
    return Problem(
        (head.pool,),
        task_names=tuple(schedule.task_names),
        # Until there is a plan, the head is taken to be as small as it could be.
        beside=lowering.beside(
            stock._replace(total=peak + stock.tail * (options[TAIL_BUDGET] is None), head=peak), peak
        ),
        warnings=(
            *lowering.faults,
            *about_note,
            *notices.about_the_plan(schedule, head, options),
            *notices.about_the_model(schedule, options),
            *notices.about_the_core(build, board),
        ),
        faults=lowering.faults,
        obstacles=(*(Finding(fault) for fault in lowering.faults if fault is vela.STALE_PLAN), *obstacles(schedule)),
        certainty=model_notices.certainty_of(graph),
        choices={name: value for name, value in choices.items() if value},
        basis=build.title,
        budget=board.ram if board else None,
        _task_operators=schedule.task_operators,
        _lowering=lowering,
    )


def _lacking(graph: Graph, options: TargetOptions) -> str | None:
    """Name an operator that only a later copy of the runtime has. Whoever ships the model must use such a copy."""
    own, current = (build_of(options.with_values({RELEASE: name})).library for name in (options[RELEASE], None))
    operators = (operator for subgraph in graph.subgraphs for operator in subgraph.operators)
    return next(
        (operator.kind for operator in operators if current.kernel(operator) and not own.kernel(operator)), None
    )


def _with_recorded_kernels(graph: Graph, options: TargetOptions) -> tuple[TargetOptions, list[Notice]]:
    """Unless a core or kernels are named, take those that the file was planned for."""
    try:
        note = planned_file.read_note(graph)
    except InputError as error:
        return options, [Notice(f"{error} Name the core, to check its plan.", topic=Topic.DANGER)]
    if note is None or note.mcu is None:
        return options, []
    if options[MCU] is None and options[KERNELS] is None:
        return options.with_values(
            {MCU: note.mcu, KERNELS: note.kernels, RELEASE: options[RELEASE] or note.release}
        ), []
    recorded = build_for(note.mcu, note.kernels, note.release)
    if (options[MCU], options[KERNELS] or cores.OPTIMISED, options[RELEASE]) == (note.mcu, note.kernels, None):
        return options.with_values({RELEASE: note.release}), []
    if recorded == build_of(options):
        return options, []
    return options, [Notice(f"The file was planned for {recorded.title}.")]
