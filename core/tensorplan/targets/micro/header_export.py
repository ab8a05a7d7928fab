"""A plan for TFLite Micro as a C header: the sizes of the head and of the whole arena, and every tensor's offset."""

from tensorplan._support.progress import Monitor
from tensorplan.formats.c_literals import literal, prefix_of
from tensorplan.problem.deployment import Deployment
from tensorplan.problem.plans import Plan
from tensorplan.problem.pool import Pool
from tensorplan.problem.records import block_alignment
from tensorplan.targets.base import Shipment
from tensorplan.targets.micro.c_text import arena_macros
from tensorplan.targets.micro.deployment import MicroDeployer
from tensorplan.targets.micro.kernels import Build
from tensorplan.targets.micro.lowering import lowering_of
from tensorplan.targets.micro.options import HEADER


def planned_header(shipment: Shipment, stem: str, monitor: Monitor) -> tuple[bytes, tuple[str, ...]]:
    """Return the file's content, and what the user should know about it."""
    problem, plans, deployments = shipment
    with MicroDeployer(problem, monitor) as deployer:
        deployment = deployer.for_export(shipment, HEADER)
    plan, judged = deployment.layouts[0].choice.plan, deployments and deployments.planned
    assert plan is not None
    notices = [f"The header has {deployment.substitute}."] if deployment.substitute else []
    if judged and judged.is_of(plans) and deployment.needed > judged.needed:
        notices.append(f"With the header's offsets the whole arena is larger: {deployment.needed:,} bytes.")
    return _header(plan, problem.pools[0], deployment, lowering_of(problem).schedule.build, stem).encode(), tuple(
        notices
    )


def _header(plan: Plan, pool: Pool, deployment: Deployment, build: Build, stem: str) -> str:
    prefix = prefix_of(stem)
    macro = prefix.upper()
    alignment = block_alignment(plan.records) if len(plan.records) else 1
    rows = [
        f"    {{{literal(tensor.name)}, {tensor.subgraph}, {tensor.index}, {offset}UL, {tensor.nbytes}UL}},"
        for tensor, offset in zip(pool.to_place, pool.tensor_offsets(plan), strict=True)
    ]
    lines = [
        "/* A memory plan for TFLite Micro, written by tensorplan. Sizes are bytes. */",
        *(
            [f"/* Tensors may overlap, which holds only for {build.library.title}. */"]
            if len(plan.records.overlaps)
            else []
        ),
        f"#ifndef {macro}_H",
        f"#define {macro}_H",
        "",
        "/* The plan alone. This is too small for the arena. */",
        f"#define {macro}_HEAD_BYTES {deployment.planned_bytes}UL",
        "",
        *arena_macros(macro, deployment, build),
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
