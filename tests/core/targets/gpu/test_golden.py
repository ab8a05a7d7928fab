"""What the real delegate did with the corpus, on four devices and in two precisions."""

import pytest

import tensorplan as tp
from model_files import read_tflite
from shared_data import SHARED, read_json
from tensorplan.targets.gpu.delegate import DELEGATE
from tensorplan.targets.gpu.gpu_info import GpuInfo
from tensorplan.targets.gpu.lowering import lower
from tensorplan.targets.gpu.partition import choose_partitions

pytestmark = pytest.mark.shared

CASES = read_json("golden/gpu.json")["cases"] if SHARED.is_dir() else []
MODELS = sorted({case["model"] for case in CASES}) or ["none"]


def ids(values):
    return [value.id for value in values]


def test_there_are_200_cases():
    assert len(CASES) == 200


@pytest.mark.parametrize("model", MODELS)
def test_tasks_and_records(model):
    graph = read_tflite(SHARED / "corpus/tflite" / model)
    for case in (case for case in CASES if case["model"] == model and case["delegated"] != "none"):
        golden, partition = case.get("partition", case), choose_partitions(graph, DELEGATE)[0]
        gpu = GpuInfo(tp.find_device(case["device"]), case["precision"])
        lowering = lower(partition.values, partition.subgraph, gpu, DELEGATE)
        assert [[ids(task.inputs), ids(task.outputs)] for task in lowering.tasks] == [t[1:] for t in golden["tasks"]]
        assert [
            [value.id, value.source, list(value.shape), layout.storage.name, layout.element, layout.nbytes, first, last]
            for value, _, layout, first, last, *_ in lowering.usages
        ] == golden["records"]
        assert ids(each.value for each in lowering.usages if each.value.is_input) == golden["inputs"]
        assert ids(each.value for each in lowering.usages if each.value.is_output) == golden["outputs"]


@pytest.mark.parametrize("model", MODELS)
def test_partitions_and_totals(model):
    for case in (case for case in CASES if case["model"] == model):
        problem = tp.load(SHARED / "corpus/tflite" / model, device=case["device"], precision=case["precision"])
        comparison = tp.compare(problem, strategies=["objects/greedy-best", "offsets/greedy-by-size"])
        delegation, golden = problem.delegation, case.get("partition", case)
        share = "none" if delegation.refusal else "part" if delegation.on_cpu else "all"
        assert (share, comparison.runtime_total) == (case["delegated"], golden["total"])
        if share == "part":
            assert list(delegation.operators) == golden["operators"]
        if share != "none":
            (pool,) = comparison.pools
            offsets, objects = (outcome.plan.total for outcome in pool.outcomes)
            assert pool.runtime.strategy == f"delegate/{golden['mode']}"
            assert (objects, offsets) == (golden["objects_total"], golden["offsets_total"] or offsets)
            has_flex_on_cpu = problem.handovers and problem.device.shares_host_memory
            assert (pool.peak_live, comparison.fits) == (golden["peak_live_bytes"], None if has_flex_on_cpu else True)
