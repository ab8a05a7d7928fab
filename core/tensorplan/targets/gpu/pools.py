"""Usage records by pool, and the plan that the delegate itself makes of each pool."""

import math
import operator
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from heapq import heappop, heappush
from itertools import accumulate, groupby, pairwise

from tensorplan._support.errors import naming_tensors
from tensorplan._support.progress import Monitor
from tensorplan._support.units import counted
from tensorplan.graph import Graph
from tensorplan.graph.ids import TensorId
from tensorplan.graph.tensor_info import TensorInfo
from tensorplan.planning.planner import Planner
from tensorplan.problem.bounds import positional_maxima
from tensorplan.problem.layout import ELEMENT_BYTES, FLOAT_OF_PRECISION, Layout, Shape, StorageType
from tensorplan.problem.plans import ObjectPlan, OffsetPlan, Plan, offsets_end_to_end
from tensorplan.problem.pool import Pool, RuntimePlanner
from tensorplan.problem.records import Records, block_alignment
from tensorplan.strategies.options import SearchOptions
from tensorplan.targets.gpu.gpu_info import GpuInfo
from tensorplan.targets.gpu.lowering import ValueUsage

_BUFFERS = "buffers"


def group_by_pool(usages: Sequence[ValueUsage], gpu: GpuInfo) -> dict[str, list[ValueUsage]]:
    """Group the values that can share memory: all that lie in buffers, and real textures of one type and pixel.

    Upstream: IsBufferBased in cl/inference_context.cc.
    """
    groups = defaultdict(list)
    for usage in usages:
        groups[_pool_name(usage.layout, gpu)].append(usage)
    return dict(sorted(groups.items(), key=lambda group: -sum(usage.layout.nbytes for usage in group[1])))


def _pool_name(layout: Layout, gpu: GpuInfo) -> str:
    if layout.in_buffer:
        return _BUFFERS
    channels = counted(layout.channels, "channel") if layout.storage is StorageType.SINGLE_TEXTURE_2D else ""
    element = "" if layout.element == FLOAT_OF_PRECISION[gpu.precision] else layout.element
    return ", ".join(filter(None, (layout.storage, channels, element)))


def make_pool(name: str, usages: Sequence[ValueUsage], gpu: GpuInfo, graph: Graph) -> Pool:
    layouts, device = [usage.layout for usage in usages], gpu.device
    runtime: RuntimePlanner
    if name == _BUFFERS:
        is_trusted = gpu.trusts_images_in_sub_buffers or not any(layout.is_image for layout in layouts)
        has_sub_buffers = is_trusted and gpu.has_sub_buffers
        runtime = partial(_share_buffers, device.max_alloc_bytes if has_sub_buffers else None)
    else:
        runtime = partial(_share_textures, [usage.value.shape for usage in usages])
    turns = [len(list(group)) for _, group in groupby(usages, key=lambda usage: usage.called)]
    if len(turns) > 1 and not (name == _BUFFERS and gpu.has_sub_buffers):
        runtime = partial(_share_in_turns, turns, None if name == _BUFFERS else [usage.value.shape for usage in usages])
    names = [usage.name for usage in usages]
    with naming_tensors(names):
        records = Records(
            [layout.nbytes for layout in layouts] if name == _BUFFERS else [layout.extent for layout in layouts],
            [usage.first for usage in usages],
            [usage.last for usage in usages],
            names=names,
            alignment=device.base_alignment if name == _BUFFERS else 1,
            precision=gpu.precision,
            layouts=layouts,
        )
    return Pool(
        name,
        records,
        tensors=tuple(_info(usage, graph) for usage in usages),
        runtime=runtime,
        pads_objects=False,
    )


def logical_bytes(usage: ValueUsage) -> int:
    return math.prod(usage.value.shape) * ELEMENT_BYTES[usage.layout.element]


def _info(usage: ValueUsage, graph: Graph) -> TensorInfo:
    subgraph = graph.entry if usage.called is None else usage.called
    producer = usage.first if usage.value.producer else None
    source = None if usage.value.source is None else TensorId(subgraph, usage.value.source)
    return TensorInfo(
        usage.value.shape,
        usage.layout.element,
        logical_bytes(usage),
        producer,
        usage.readers,
        source,
        graph.use_of(source),
    )


def _share_buffers(largest_parent: int | None, records: Records, plan_with: Callable[[str], Plan]) -> Plan:
    """Plan the buffers. `largest_parent` is None where the delegate makes no sub-buffers.

    Upstream: GetBufferAssignment and AllocateBufferBasedTensors in cl/inference_context.cc.
    """
    arena = None if largest_parent is None else replace(plan_with("offsets/greedy-by-size"), strategy="delegate/arena")
    # No objects take less than the positional maxima, and planning them takes quadratic time.
    if arena and arena.total <= min(positional_maxima(records).sum(), largest_parent or 0):
        return arena
    objects = plan_with("objects/greedy-best")
    assert isinstance(objects, ObjectPlan)
    if arena and largest_parent is not None:
        if arena.total <= min(objects.total, largest_parent):
            return arena
        padded = ObjectPlan(records, objects.object_ids)
        if padded.total <= largest_parent:
            offsets = offsets_end_to_end(padded)
            return OffsetPlan(records, offsets, strategy="delegate/parent", granule=block_alignment(records))
    return replace(objects, strategy="delegate/separate")


def _share_textures(shapes: Sequence[Shape], records: Records, plan_with: Callable[[str], Plan]) -> Plan:
    """Plan real textures. Unlike `objects/equality`, whole shapes must be equal, and records come by value id.

    Upstream: AllocateStrongShapesTensors in cl/inference_context.cc.
    """
    return ObjectPlan(records, _equal_objects(shapes, records), strategy="delegate/textures")


def _equal_objects(shapes: Sequence[Shape], records: Records) -> list[int]:
    busy_until: dict[Shape, dict[int, int]] = defaultdict(dict)  # by shape and object
    ends: dict[Shape, list[tuple[int, int]]] = defaultdict(list)  # the same as heaps, with outdated entries
    object_ids, object_count = [], 0
    for shape, first, last in zip(shapes, records.first.tolist(), records.last.tolist(), strict=True):
        objects, soonest = busy_until[shape], ends[shape]
        while soonest and objects[soonest[0][1]] != soonest[0][0]:
            heappop(soonest)
        is_any_free = bool(soonest) and soonest[0][0] < first
        chosen = next(each for each, until in objects.items() if until < first) if is_any_free else object_count
        object_count += chosen == object_count
        objects[chosen] = last
        heappush(soonest, (last, chosen))
        object_ids.append(chosen)
    return object_ids


def _share_in_turns(
    counts: Sequence[int], shapes: Sequence[Shape] | None, records: Records, plan_with: Callable[[str], Plan]
) -> Plan:
    """Plan subgraphs of so many records one by one. Each takes the smallest objects of the earlier ones that will do.

    Buffers have no `shapes`. Upstream: AllocateMemory in ML Drift's webgpu/memory_manager.cc.
    """
    made, object_ids = list[tuple[int, ...]](), list[int]()  # each object's bytes, and a texture's shape
    for start, stop in pairwise(accumulate(counts, initial=0)):
        own = Records(records.nbytes[start:stop], records.first[start:stop], records.last[start:stop])
        own_ids = _equal_objects(shapes[start:stop], own) if shapes else _best_objects(own)
        needs: dict[int, tuple[int, ...]] = {}
        for record, own_id in enumerate(own_ids, start):
            need = int(records.nbytes[record]), *(shapes[record] if shapes else ())
            needs[own_id] = max(needs.get(own_id, need), need)
        free, chosen = sorted(range(len(made)), key=lambda number: made[number][0]), {}
        for own_id, need in sorted(needs.items()):
            chosen[own_id] = next((number for number in free if all(map(operator.ge, made[number], need))), len(made))
            if chosen[own_id] == len(made):
                made.append(need)
            else:
                free.remove(chosen[own_id])
        object_ids += (chosen[own_id] for own_id in own_ids)
    return ObjectPlan(records, object_ids, strategy="delegate/textures" if shapes else "delegate/separate")


def _best_objects(records: Records) -> list[int]:
    plan = Planner(records, SearchOptions(None, 0, 1, Monitor())).run("objects/greedy-best", must_finish=True).plan
    assert isinstance(plan, ObjectPlan)
    return list(map(int, plan.object_ids))
