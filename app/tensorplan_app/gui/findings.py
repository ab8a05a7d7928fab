"""Findings as paragraphs. One that blames a tensor selects it."""

from collections.abc import Iterator, Sequence
from functools import partial

import tensorplan as tp
from tensorplan_app.gui.linked_text import Link, Phrase
from tensorplan_app.gui.state.session import Session

_MOST_PROBLEMS = 100


def findings(session: Session, found: Sequence[tp.Finding]) -> Iterator[Phrase]:
    for finding in found[:_MOST_PROBLEMS]:
        if finding.pool is None or finding.record is None:
            yield [finding.message]
        else:
            yield [Link(finding.message, partial(session.select_pool, finding.pool, finding.record))]
    if rest := len(found[_MOST_PROBLEMS:]):
        yield [f"And {rest:,} more, which the report lists."]
