"""Which tensor of one version of a model is which of another.

Converters number their tensors, so one new layer renames all that follow. Names are therefore only one clue, beside
the operator that makes a tensor, the shapes of that operator's weights, and the tensor's place among the others.
"""

from bisect import bisect_left
from collections import Counter, defaultdict, deque
from collections.abc import Callable, Hashable, Iterator, Sequence
from difflib import SequenceMatcher
from typing import NamedTuple

from tensorplan.graph import Role
from tensorplan.problem.problem import Problem

_MOST_COMPARISONS = 1_000_000  # aligning is quadratic, so longer stretches are paired in order


class TensorTraits(NamedTuple):
    name: str
    nbytes: int
    shape: tuple[int, ...] | None  # None in a record file
    maker: str  # the operator's kind; empty for an input, and in a record file
    weights: tuple[tuple[int, ...], ...]  # the shapes of the maker's constants
    label: str = ""
    task: int = 0  # at which it is born


Pair = tuple[int, int]
_Key = Callable[[TensorTraits], Hashable]

# What two tensors must share to be the same, from the strongest evidence to the weakest.
_FOR_MODELS: tuple[_Key, ...] = (
    lambda traits: (traits.name, traits.nbytes, traits.shape, traits.maker, traits.weights),
    lambda traits: (traits.maker, traits.weights, traits.shape),
    lambda traits: (traits.label, traits.shape),  # a rewrite keeps these, and may join the tensor from parts
    lambda traits: (traits.maker, traits.weights),
    lambda traits: (traits.maker, traits.shape),
    lambda traits: (traits.maker, traits.name),
    lambda traits: traits.maker,
)


def traits_of(problem: Problem) -> list[TensorTraits]:
    """Describe the records of all pools, in the order of their birth."""
    found = []
    for pool in problem.pools:
        records = pool.records
        for record, (first, nbytes) in enumerate(zip(records.first.tolist(), records.nbytes.tolist(), strict=True)):
            info = pool.tensors[record] if pool.tensors else None
            task = info.producer if info else None
            maker, weights = ("", ()) if task is None else (problem.task_names[task], _weights(problem, task))
            maker += " scratch" if info and info.use == "kernel temporary" else ""
            shape = info.shape if info else None
            label = problem.labels[pool.name][record]
            found.append(TensorTraits(records.name(record), nbytes, shape, maker, weights, label, first))
    return sorted(found, key=lambda traits: traits.task)


def _weights(problem: Problem, task: int) -> tuple[tuple[int, ...], ...]:
    if problem._model is None:
        return ()
    subgraphs = problem._model.graph.subgraphs
    operands = (
        subgraphs[operator.subgraph].tensors[index]
        for operator in problem._task_operators[task]
        for index in problem._model.operator(operator).reads
    )
    return tuple(tensor.shape for tensor in operands if tensor.role is Role.CONSTANT)


def matched(old: Sequence[TensorTraits], new: Sequence[TensorTraits]) -> list[Pair]:
    """Return the places in `old` and `new` of the tensors that are in both."""
    everything = range(len(old)), range(len(new))
    if any(traits.shape is None for traits in (*old, *new)):  # a record file has nothing but names to go by
        return list(_in_order([traits.name for traits in old], [each.name for each in new], *everything))
    pairs = list(_aligned(old, new, *everything, _FOR_MODELS))
    for key in _FOR_MODELS[:2]:  # an operator that was moved is out of every alignment
        taken_old, taken_new = ({pair[side] for pair in pairs} for side in (0, 1))
        left = [at for at in everything[0] if at not in taken_old], [at for at in everything[1] if at not in taken_new]
        pairs += _in_order([key(old[at]) for at in left[0]], [key(new[at]) for at in left[1]], *left)
    return pairs


def matched_tasks(old: Sequence[TensorTraits], new: Sequence[TensorTraits], pairs: Sequence[Pair]) -> tuple[Pair, ...]:
    """Return the most pairs of tasks, at which matched tensors are born, that ascend in both versions."""
    made = (pair for pair in pairs if old[pair[0]].maker or old[pair[0]].shape is None)  # an input has no task
    births = {(old[before].task, new[after].task) for before, after in made}
    ends, earlier = list[Pair](), dict[Pair, Pair | None]()  # the best last pair of a chain of each length
    for pair in sorted(births, key=lambda pair: (pair[0], -pair[1])):
        length = bisect_left(ends, pair[1], key=lambda end: end[1])
        earlier[pair], ends[length : length + 1] = ends[length - 1] if length else None, [pair]
    chain = ends[-1:]
    while chain and (previous := earlier[chain[-1]]):
        chain.append(previous)
    return tuple(reversed(chain))


def _aligned(
    old: Sequence[TensorTraits], new: Sequence[TensorTraits], before: range, after: range, keys: Sequence[_Key]
) -> Iterator[Pair]:
    """Align two stretches by the first key, and what lies between its matches by the next."""
    if not (keys and before and after):
        return
    first, second = [keys[0](old[at]) for at in before], [keys[0](new[at]) for at in after]
    counts = Counter(second)
    if sum(counts[key] for key in first) > _MOST_COMPARISONS:
        yield from _in_order([keys[-1](old[at]) for at in before], [keys[-1](new[at]) for at in after], before, after)
        return
    for change, start, end, new_start, new_end in SequenceMatcher(None, first, second, autojunk=False).get_opcodes():
        stretches = before[start:end], after[new_start:new_end]
        yield from zip(*stretches, strict=True) if change == "equal" else _aligned(old, new, *stretches, keys[1:])


def _in_order(
    first: Sequence[Hashable], second: Sequence[Hashable], before: Sequence[int], after: Sequence[int]
) -> Iterator[Pair]:
    """Pair the places that have the same key: the first with the first, the second with the second."""
    waiting: defaultdict[Hashable, deque[int]] = defaultdict(deque)
    for key, place in zip(first, before, strict=True):
        waiting[key].append(place)
    for key, place in zip(second, after, strict=True):
        if waiting[key]:
            yield waiting[key].popleft(), place
