"""What a firmware project needs: the planned model as an array, the arena's size, and the operators to register."""

from collections.abc import Iterator
from pathlib import Path

from tensorplan._support.errors import ExportError
from tensorplan._support.progress import Monitor
from tensorplan.formats.c_literals import literal, prefix_of
from tensorplan.targets.base import Shipment
from tensorplan.targets.micro.arena_size import variable_count
from tensorplan.targets.micro.c_text import arena_macros
from tensorplan.targets.micro.kernels import Build
from tensorplan.targets.micro.kernels.call import ALIGNMENT
from tensorplan.targets.micro.lowering import lowering_of
from tensorplan.targets.micro.model_export import PlannedModel, planned_model
from tensorplan.targets.micro.options import HEADER
from tensorplan.targets.micro.pool import has_overlap
from tensorplan.targets.micro.schedule import Schedule
from tensorplan.targets.micro.self_test import SelfTest

_BYTES_PER_LINE = 16
_SIGNATURE = "written by tensorplan"
_OPENING = f"/* A model for TFLite Micro with its memory plan, {_SIGNATURE}. Sizes are bytes. */"


def planned_source(shipment: Shipment, path: Path, monitor: Monitor) -> tuple[dict[Path, bytes], tuple[str, ...]]:
    """Return the source file and its header, and what the user should know about them."""
    header, prefix, schedule = path.with_suffix(HEADER), prefix_of(path.stem), lowering_of(shipment.problem).schedule
    if not header.name.isprintable() or {'"', "\\"} & set(header.name):
        raise ExportError("C++ cannot include a header of such a name. Choose a plainer one.")
    if header.is_file() and _SIGNATURE.encode() not in header.read_bytes():
        raise ExportError(f"its header would replace {header.name}, which is not tensorplan's. Choose another name.")
    model = planned_model(shipment, path.suffix.lower(), monitor)
    self_test = SelfTest(model.unplanned, schedule.stored, monitor)
    texts = {path: _source(prefix, header.name, model, schedule, self_test), header: _header(prefix, model, schedule)}
    notices = [f"{header} was written too. It has the arena's size.", *model.notices, *self_test.notices]
    notices += (f"The resolver has room for {kind!r}, which you must add." for kind in schedule.unknown_operators)
    return {name: "\n".join([*lines, ""]).encode() for name, lines in texts.items()}, tuple(notices)


def _header(prefix: str, model: PlannedModel, schedule: Schedule) -> Iterator[str]:
    macro, operators = (
        prefix.upper(),
        len(schedule.build.library.resolver_methods(schedule.graph)) + len(schedule.unknown_operators),
    )
    yield from (_OPENING, f"#ifndef {macro}_H", f"#define {macro}_H", "")
    yield '#include "tensorflow/lite/micro/micro_interpreter.h"'
    yield from ('#include "tensorflow/lite/micro/micro_mutable_op_resolver.h"', "")
    yield from arena_macros(macro, model.deployment, schedule.build)
    yield f"#define {macro}_ALIGNMENT {ALIGNMENT}"
    yield f"#define {macro}_MODEL_BYTES {len(model.content)}UL"
    yield f"#define {macro}_OPERATOR_COUNT {operators}"
    yield "/* For MicroResourceVariables::Create, with the allocator of the same arena. Leave that out if it is 0. */"
    yield f"#define {macro}_RESOURCE_VARIABLES {variable_count(schedule)}"
    yield from ("", f"/* The plan was made for {schedule.build.title}. */")
    yield from (f"extern const unsigned char {prefix}_data[{macro}_MODEL_BYTES];", "")
    yield f"using {prefix}_resolver = tflite::MicroMutableOpResolver<{max(operators, 1)}>;"
    yield from (f"TfLiteStatus {prefix}_add_operators({prefix}_resolver &resolver);", "")
    yield "/* Whether a made-up input gives the recorded outputs. It must be the interpreter's first inference. */"
    yield from (f"{_self_test_signature(prefix)};", "", "#endif")


def _self_test_signature(prefix: str) -> str:
    return f"bool {prefix}_self_test(tflite::MicroInterpreter &interpreter)"


def _guard(macro: str, build: Build) -> Iterator[str]:
    """With other kernels, the runtime would notice nothing and compute wrong values."""
    override = f"{macro}_ANY_KERNELS"
    yield f"// Outputs overlap their inputs in this plan, which holds only for {build.title}."
    yield f"// If your build has those kernels without saying so here, define {override} and run the self-test."
    yield f"#if !defined({override}) && !({build.library.build_test})"
    yield f'#error "The plan is for {build.title}. Plan again for this build, or define {override}."'
    yield from ("#endif", "")


def _source(prefix: str, header: str, model: PlannedModel, schedule: Schedule, self_test: SelfTest) -> Iterator[str]:
    content = model.content
    yield from (_OPENING, f'#include "{header}"', "")
    if has_overlap(model.deployment.layouts[0].choice.offsets, schedule):
        yield from _guard(prefix.upper(), schedule.build)
    yield f"TfLiteStatus {prefix}_add_operators({prefix}_resolver &resolver) {{"
    yield from (
        f"  if (resolver.{name}() != kTfLiteOk) return kTfLiteError;"
        for name in schedule.build.library.resolver_methods(schedule.graph)
    )
    yield from (f"  // Add this with resolver.AddCustom: {literal(kind)}" for kind in schedule.unknown_operators)
    yield from ("  return kTfLiteOk;", "}", "")
    yield from (*self_test.lines(_self_test_signature(prefix)), "")
    yield f"alignas({ALIGNMENT}) const unsigned char {prefix}_data[{prefix.upper()}_MODEL_BYTES] = {{"
    for start in range(0, len(content), _BYTES_PER_LINE):
        yield f"  0x{content[start : start + _BYTES_PER_LINE].hex(' ').replace(' ', ', 0x')},"
    yield "};"
