"""In a sentence, call a tensor by its label if its name is too long to read. Converters' names run to kilobytes."""

import re
from collections.abc import Iterable
from dataclasses import replace
from functools import partial

from tensorplan.problem.notices import Finding
from tensorplan.problem.problem import Problem

_LONG_NAME = re.compile(r"'([^'\s]{80,})'")


def with_labels_in_warnings(problem: Problem) -> Problem:
    if not any(map(_LONG_NAME.search, problem.warnings)):
        return problem
    return replace(
        problem, warnings=tuple(notice._reworded(partial(_shortened, problem)) for notice in problem.notices)
    )


def with_labels(findings: Iterable[Finding], problem: Problem) -> tuple[Finding, ...]:
    return tuple(replace(finding, message=_shortened(problem, finding.message)) for finding in findings)


def _shortened(problem: Problem, text: str) -> str:
    if (outline := problem.outline) is None:
        return text
    return _LONG_NAME.sub(lambda quoted: repr(outline._labels_by_name.get(quoted[1], quoted[1])), text)
