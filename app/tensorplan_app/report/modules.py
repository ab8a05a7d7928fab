"""A model's modules as a table."""

from collections.abc import Sequence

import numpy as np

import tensorplan as tp
from tensorplan_app.report.labels import JOINT
from tensorplan_app.report.tables import Column, Table, bytes_column

# The figures of a module: each one's title, its attribute, and what it means.
FIGURES = (
    ("Peak", "peak_bytes", "The most that is alive while the module runs"),
    ("At the peak", "bytes_at_peak", "Its own tensors' share of the model's peak"),
    ("Weights", "weight_bytes", "Weights that modules share count for the first"),
)


def table(modules: Sequence[tp.Module]) -> Table:
    columns = [
        Column("Module", [JOINT.join(module.path) for module in modules]),
        Column("Operators", np.array([module.operators for module in modules], np.int64)),
        *(bytes_column(title, [getattr(module, name) for module in modules]) for title, name, _ in FIGURES),
    ]
    return Table("Modules", columns)


def all_of(problem: tp.Problem) -> list[tp.Module]:
    """Return every module but the model itself, each before those inside it."""
    return list(problem.modules.walk())[1:] if problem.modules else []


def fullest(problem: tp.Problem, count: int) -> list[tp.Module]:
    """Return the outermost modules with the highest peaks, in the model's order."""
    outermost = problem.modules.children if problem.modules else ()
    chosen = sorted(outermost, key=lambda module: -module.peak_bytes)[:count]
    return [module for module in outermost if module in chosen]
