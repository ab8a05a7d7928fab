"""Where each operator lies in the model: its modules, and the stage that `fit` has split."""

from collections.abc import Iterator, Sequence
from itertools import groupby, takewhile
from typing import NamedTuple

import tensorplan as tp

Id = tuple[int, int]  # a subgraph, and an operator's or a tensor's place in it
Path = tuple[str, ...]  # of a module

_BANDS, _MOST_NAMED = 2, 24


class Stretch(NamedTuple):
    """Tasks in a row that lie in one module."""

    first: int
    last: int
    path: Path


class Structure:
    """A split stage counts as a module, since each of its stripes passes through all the modules that it has."""

    def __init__(self, problem: tp.Problem, outline: tp.Outline) -> None:
        self.paths: dict[Id, Path] = {}  # in order, with the operators of a subgraph after its first caller
        self.callers: dict[int, Id | None] = {}  # by subgraph
        self.splits: set[Path] = set()
        for subgraph in (outline.entry, *outline.subgraphs):
            self._add_subgraph(problem, outline, subgraph, None)
        self.task_paths = list(self._task_paths(outline, len(problem.task_names)))
        # For the outermost levels of modules.
        self.bands = [band for depth in range(1, _BANDS + 1) if (band := self._band(depth))]
        self.split_tasks = [stretch for stretch in _stretches(self.task_paths) if stretch.path in self.splits]
        outermost = dict.fromkeys(stretch.path[0] for stretch in self._band(1))
        self.ranks = {name: rank for rank, name in enumerate(outermost)}
        if len(outermost) > _MOST_NAMED and 2 * len(families := list(self._families())) < len(outermost):
            self.bands = [families, self.bands[0]]

    @classmethod
    def of(cls, problem: tp.Problem) -> "Structure | None":
        return cls(problem, problem.outline) if problem.outline else None

    def _add_subgraph(self, problem: tp.Problem, outline: tp.Outline, subgraph: int, caller: Id | None) -> None:
        if subgraph in self.callers or subgraph not in outline.subgraphs:
            return
        self.callers[subgraph] = caller
        operators, name = [operator.id for operator in outline.operators(subgraph)], problem.subgraphs[subgraph]
        around = self.paths[caller] if caller else ()
        if subgraph == outline.entry:
            paths = self._with_splits(outline, operators)
        elif any(map(outline.is_in_stripes, operators)):
            self.splits.add(body := (*around, f"shared {name}"))
            paths = dict.fromkeys(operators, body)
        else:
            modules = ((operator, outline.module_of(operator) or (name,)) for operator in operators)
            paths = {operator: (*around, *own[len(shared_start(around, own)) :]) for operator, own in modules}
        for operator, path in paths.items():
            self.paths[operator] = path
            for callee in outline.callees_of(operator):
                self._add_subgraph(problem, outline, callee, operator)

    def _with_splits(self, outline: tp.Outline, operators: Sequence[Id]) -> dict[Id, Path]:
        paths: dict[Id, Path] = {}
        for is_split, group in groupby(operators, outline.is_in_stripes):
            own = {operator: outline.module_of(operator) for operator in group}
            if is_split:
                around = shared_start(*filter(None, own.values()))
                count = sum(path[:-1] == around for path in self.splits)
                self.splits.add(path := (*around, f"split stage {count + 1}"))
                own = dict.fromkeys(own, path)
            paths |= own
        return paths

    def _task_paths(self, outline: tp.Outline, count: int) -> Iterator[Path]:
        caller: Path = ()
        for task in range(count):
            operator = next((operator for operator in outline.operators_at(task) if operator in self.paths), None)
            path = self.paths[operator] if operator else ()
            if operator and operator.subgraph == outline.entry:
                caller = path
            yield caller if path in self.splits or (operator is None and task < count - 1) else path

    def _families(self) -> Iterator[Stretch]:
        """Join the outermost modules in a row that differ only in their numbers."""
        for _, group in groupby(self._band(1), lambda stretch: stretch.path[0].rstrip("0123456789")):
            members = list(group)
            title = run_title([member.path[0] for member in members])
            self.ranks.setdefault(title, self.ranks[members[0].path[0]])
            yield Stretch(members[0].first, members[-1].last, (title,))

    def _band(self, depth: int) -> list[Stretch]:
        stretches = _stretches([path[:depth] for path in self.task_paths])
        return [stretch for stretch in stretches if len(stretch.path) == depth]


def run_title(names: Sequence[str]) -> str:
    """Name modules in a row: "layer 0–3"."""
    return f"{names[0]}–{names[-1].removeprefix(names[0].rstrip('0123456789'))}" if names[1:] else names[0]


def shared_start(*paths: Path) -> Path:
    """Return the innermost module that has all of these."""
    return tuple(names[0] for names in takewhile(lambda names: len(set(names)) == 1, zip(*paths, strict=False)))


def _stretches(paths: Sequence[Path]) -> Iterator[Stretch]:
    for path, group in groupby(range(len(paths)), paths.__getitem__):
        tasks = list(group)
        yield Stretch(tasks[0], tasks[-1], path)
