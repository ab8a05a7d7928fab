"""Linking: an elementwise task becomes the tail of the kernel before it, and the value between is never allocated."""

from collections.abc import Callable
from dataclasses import dataclass

from tensorplan.targets.gpu import kinds
from tensorplan.targets.gpu.values import Node, Value, ValueGraph

_MERGED = "ELEMENTWISE"
ALWAYS_LINKABLE = kinds.UNARY | kinds.RELUS | {"CAST", "COPY", "HARD_SWISH", "PRELU", "ROUND", _MERGED}


def is_linkable(task: Node) -> bool:
    if task.kind == "ADD":
        return not _adds_unequal_channels(task) or task.inputs[0].shape.c == task.outputs[0].shape.c
    if task.kind in kinds.BINARY:
        return task.inputs[0].shape == task.outputs[0].shape
    return task.kind in ALWAYS_LINKABLE


def _adds_unequal_channels(task: Node) -> bool:
    """Say whether an ADD has operands of unequal channels or more than two. Those have a kernel of their own."""
    channels = [value.shape.c for value in task.inputs]
    return task.kind == "ADD" and (len(channels) > 2 or channels[-1] not in (channels[0], 1))


def _reads_both_alike(task: Node) -> bool:
    return not _adds_unequal_channels(task) and min(task.inputs[1].shape[1:]) > 1


@dataclass(frozen=True)
class Linker:
    is_linkable: Callable[[Node], bool]
    reads_both_alike: Callable[[Node], bool] = _reads_both_alike  # a task of two inputs broadcasts neither
    is_wary: bool = True  # it links no task that reads a constant value, and none to a task of several outputs

    def link(self, graph: ValueGraph) -> None:
        """Upstream: MergeElementwiseNodes and then MergeNodes, in common/gpu_model.cc."""
        tasks = list(graph)
        places = {task: place for place, task in enumerate(tasks)}
        self._merge_elementwise(graph, tasks, places)
        for task in graph:
            while self._absorb_reader(graph, task, places):
                pass

    def _merge_elementwise(self, graph: ValueGraph, tasks: list[Node], places: dict[Node, int]) -> None:
        """Merge elementwise tasks that all stem from one value into one task, in the place of the earliest.

        Upstream: MergeElementwiseNodes in common/gpu_model.cc.
        """
        place = 1
        while place < len(tasks):
            root = tasks[place]
            feeders = self._mergeable_feeders(root) if root in graph and self.is_linkable(root) else []
            if feeders:
                earliest, *later = sorted(feeders, key=places.__getitem__)
                graph.merge(earliest, *later, root, inputs=earliest.inputs, outputs=root.outputs)
                earliest.kind = _MERGED
                place = places[earliest] - len(later)  # after two feeders, the merged task is itself looked at again
            place += 1

    def _mergeable_feeders(self, root: Node) -> list[Node]:
        """Return the tasks that merge into the root r: f for r(f(x)), r(f(x), x) and r(x, f(x)), and both for
        r(f(x), h(x)).
        """
        feeders = [task for value in root.inputs if (task := self._simple_feeder(value))]
        if len(root.inputs) == 1:
            return feeders
        if len(root.inputs) != 2 or not feeders or not self.reads_both_alike(root):
            return []
        stem = feeders[0].inputs[0]
        if stem.producer is None or stem.producer.outputs[0] is not stem:
            return []
        if len(feeders) == 2:
            return feeders if feeders[1].inputs[0] is stem else []
        stands_alone = len(stem.producer.outputs) == 1 and not self.is_linkable(stem.producer)
        return feeders if stem in root.inputs and stands_alone else []

    def _simple_feeder(self, value: Value) -> Node | None:
        task = value.producer
        return task if task and value.only_reader and len(task.inputs) == 1 and self.is_linkable(task) else None

    def _absorb_reader(self, graph: ValueGraph, task: Node, places: dict[Node, int]) -> bool:
        """Link the only reader of a task's output to it, and say whether that was possible. Upstream: MergeNodes."""
        reader = task.outputs[0].only_reader if len(task.outputs) == 1 or (task.outputs and not self.is_wary) else None
        if reader is None or reader.inputs[0] is not task.outputs[0] or not self.is_linkable(reader):
            return False
        for value in reader.inputs:
            is_there = value.is_input or not self.is_wary
            if not (places[value.producer] <= places[task] if value.producer else is_there):
                return False
        graph.link(task, reader)
        return True
