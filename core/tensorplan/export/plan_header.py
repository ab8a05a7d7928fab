"""A plan for TFLite Micro as a C header: the sizes of the head and of the whole arena, and every tensor's offset."""

import re
import string

from tensorplan.plans import Plan
from tensorplan.problem import Problem
from tensorplan.progress import Watcher
from tensorplan.records import block_alignment, round_up
from tensorplan.targets.micro.gauge import ArenaGauge
from tensorplan.targets.micro.layouts import ROOMIER, roomier

# No character here can end a string or start an escape or a trigraph.
_PLAIN = frozenset((string.ascii_letters + string.digits + " _-+.,:;/#=()[]").encode())
_LONGEST_NAME = 500  # bytes; C89 promises no longer string


def measured_header(plan: Plan, problem: Problem, stem: str, watcher: Watcher) -> tuple[bytes, tuple[str, ...]]:
    """The file's content, and what the user should know about it. Its figures are those of its own offsets."""
    written = roomier(plan, problem.gauge.schedule, watcher) if isinstance(problem.gauge, ArenaGauge) else plan
    with problem.measuring(watcher) as measure:
        measured = measure(problem, written, False)
    notices = [warning for warning in measured.warnings if warning not in problem.warnings]
    if written is not plan:
        notices.append(f"The header has {ROOMIER}.")
    if (arena := written.total + measured.held_bytes) > plan.total + problem.held_bytes:
        notices.append(f"With the header's offsets the whole arena is larger: {arena:,} bytes.")
    return _header(written, measured, stem).encode(), tuple(notices)


def _header(plan: Plan, problem: Problem, stem: str) -> str:
    """Identifiers come from the file's name alone. Tensor names appear only inside string literals."""
    prefix = "_".join(["tensorplan", *re.findall("[a-z0-9]+", stem.lower())])
    macro, pool = prefix.upper(), problem.pools[0]
    alignment = block_alignment(plan.records) if len(plan.records) else 1
    parts = [each for each in problem.beside if each.held]
    rows = [
        f"    {{{_literal(tensor.name)}, {tensor.subgraph}, {tensor.index}, {offset}UL, {tensor.nbytes}UL}},"
        for tensor, offset in zip(pool.to_place, pool.tensor_offsets(plan), strict=True)
    ]
    lines = [
        "/* A memory plan for TFLite Micro, written by tensorplan. Sizes are bytes. */",
        *(
            ["/* Tensors may overlap, which holds only for the reference kernels. */"]
            if len(plan.records.overlaps)
            else []
        ),
        f"#ifndef {macro}_H",
        f"#define {macro}_H",
        "",
        "/* The planned tensors alone. This is too small for the arena. */",
        f"#define {macro}_HEAD_BYTES {plan.total}UL",
        "",
        "/* The whole arena: the planned tensors, and beside them",
        *(f" *   {each.name}: {each.nbytes} ({each.certainty})" for each in parts),
        " * Other kernels and another word size change these figures. */",
        f"#define {macro}_ARENA_BYTES {round_up(plan.total + sum(each.nbytes or 0 for each in parts), alignment)}UL",
        f"#define {macro}_ALIGNMENT {alignment}",
        f"#define {macro}_TENSOR_COUNT {len(rows)}",
        "",
        f"struct {prefix}_tensor {{",
        "    const char *name;",
        "    int subgraph;",
        "    int index;",
        "    unsigned long offset; /* from the start of the arena */",
        "    unsigned long size;",
        "};",
        "",
        "/* A null name ends the table. */",
        f"static const struct {prefix}_tensor {prefix}_tensors[] = {{",
        *rows,
        "    {0, 0, 0, 0UL, 0UL}",
        "};",
        "",
        "#endif",
    ]
    return "\n".join(lines) + "\n"


def _literal(name: str) -> str:
    encoded = name.encode(errors="replace")[:_LONGEST_NAME]
    return '"' + "".join(chr(byte) if byte in _PLAIN else f"\\{byte:03o}" for byte in encoded) + '"'
