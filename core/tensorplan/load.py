"""Open a file as a Problem: choose its reader and, for a model, the target."""

import os
from dataclasses import replace
from pathlib import Path

from tensorplan.errors import InputError
from tensorplan.plans import OffsetPlan
from tensorplan.problem import DEFAULT_TARGET, Pool, Problem
from tensorplan.readers.plan_json import read_plan_json
from tensorplan.readers.record_csv import read_record_csv
from tensorplan.records import DEFAULT_PRECISION, aligned
from tensorplan.targets import TARGETS

_TABLE_SUFFIXES = (".csv", ".tsv", ".txt")
FILE_SUFFIXES = (".tflite", *_TABLE_SUFFIXES, ".json")


def load(
    path: str | os.PathLike[str],
    *,
    target: str = DEFAULT_TARGET,
    alignment: int | None = None,
    precision: str = DEFAULT_PRECISION,
    keep_offsets: bool = False,
) -> Problem:
    """Read a .tflite model, a record file or a saved plan.

    Args:
        target: whose view of a model to plan.
        alignment: what every offset must be a multiple of; by default the target's.
        precision: "fp32" or "fp16", for record files of extents or BHWC shapes that do not state it.
        keep_offsets: pin the offsets of a plan in the file, instead of trying to beat it.
    """
    path = Path(path)
    if target not in TARGETS:
        raise InputError(f"There is no target {target!r}. Choose from: {', '.join(TARGETS)}.")
    try:
        problem = _read(path, target, precision)
        pools = tuple(_constrained(pool, alignment, keep_offsets) for pool in problem.pools)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    except UnicodeDecodeError:
        raise InputError(f'{path}: this is not UTF-8 text. Save it as UTF-8 ("CSV UTF-8" in Excel).') from None
    except OSError as error:
        raise InputError(f"{path}: it cannot be read: {error.strerror}. Check the path.") from None
    return replace(problem, pools=pools, source=path)


def _read(path: Path, target: str, precision: str) -> Problem:
    suffix = path.suffix.lower()
    if suffix == ".tflite":
        from tensorplan.readers.tflite import read_tflite  # the schema is slow to import

        return TARGETS[target](read_tflite(path))
    if suffix in _TABLE_SUFFIXES:
        return read_record_csv(path, precision)
    if suffix == ".json":
        return read_plan_json(path)
    raise InputError(f"its name does not tell its format. Open a file that ends in {', '.join(FILE_SUFFIXES)}.")


def _constrained(pool: Pool, alignment: int | None, keep_offsets: bool) -> Pool:
    records = pool.records if alignment is None else aligned(pool.records, alignment)
    if keep_offsets and isinstance(pool.given, OffsetPlan):
        records = replace(records, pinned=pool.given.offsets)
    return replace(pool, records=records, given=pool.given and replace(pool.given, records=records))
