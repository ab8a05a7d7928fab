"""The pairs of records that are alive together.

Two such records lie in one of two orders, and each order keeps their offsets a *gap* apart: the size of the lower one,
or less where it may overlap the other.
"""

from typing import NamedTuple

import numpy as np

from tensorplan._support.integers import Ints
from tensorplan.problem.records import Records

_MOST_PAIRS = 1_000_000


class Conflicts(NamedTuple):
    """Each pair is two arcs, one from either record: `arc` and `arc ^ 1`. An arc says that its source lies lower."""

    size: Ints  # by record
    alignment: Ints
    pinned: Ints
    source: Ints  # by arc, with the pairs in order of time
    target: Ints
    gap: Ints
    by_source: Ints  # the arcs, sorted by their source
    first_arc: Ints  # by record, where its arcs begin in that list

    @property
    def pairs(self) -> int:
        return len(self.source) // 2


def conflicts_of(records: Records) -> Conflicts | None:
    """Return None if there are too many pairs to search."""
    order = np.flatnonzero(records.nbytes)
    order = order[np.argsort(records.first[order], kind="stable")]
    partners = np.searchsorted(records.first[order], records.last[order], side="right") - np.arange(1, len(order) + 1)
    if partners.sum() > _MOST_PAIRS:
        return None
    earlier = np.repeat(np.arange(len(order)), partners)
    later = earlier + 1 + np.arange(len(earlier)) - np.repeat(np.cumsum(partners) - partners, partners)
    ends = order[np.stack([later, earlier], axis=1)[np.argsort(later, kind="stable")]]
    source, target = ends.ravel(), ends[:, ::-1].ravel()
    by_source = np.lexsort((target, source))
    first_arc = np.searchsorted(source[by_source], np.arange(len(records) + 1))
    gap = _gaps(records, source, target, by_source)
    return Conflicts(records.nbytes, records.alignment, records.pinned, source, target, gap, by_source, first_arc)


def _gaps(records: Records, source: Ints, target: Ints, by_source: Ints) -> Ints:
    outputs, inputs, distances = records.overlaps.T
    keys, wanted = (source * len(records) + target)[by_source], outputs * len(records) + inputs
    is_arc, gaps = np.isin(wanted, keys), records.nbytes[source]
    np.minimum.at(gaps, by_source[np.searchsorted(keys, wanted[is_arc])], distances[is_arc])
    return gaps
