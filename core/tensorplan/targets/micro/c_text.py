"""The arena's size as C macros."""

from collections.abc import Iterator

from tensorplan.problem.deployment import Deployment
from tensorplan.targets.micro.kernels import Build


def arena_macros(macro: str, deployment: Deployment, build: Build) -> Iterator[str]:
    """Yield the lines that define the arena's size, and that of a second arena if there is one."""
    parts = [part for part in deployment.beside if part.held and not part.weights]
    yield f"/* The whole arena on {build.title}: the plan's {deployment.planned_bytes}, and beside it"
    yield from (f" *   {part.name}: {part.nbytes} ({part.certainty})" for part in parts)
    yield " * Other kernels and another word size change these figures. */"
    yield f"#define {macro}_ARENA_BYTES {deployment.planned_bytes + sum(part.nbytes or 0 for part in parts)}UL"
    for tail in (part for part in deployment.beside if part.kind == "state" and part.limit is not None):
        yield "/* The second arena, which MicroAllocator::Create takes first. */"
        yield f"#define {macro}_PERSISTENT_ARENA_BYTES {tail.nbytes}UL"
