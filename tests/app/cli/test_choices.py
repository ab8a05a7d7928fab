"""Options in combination give the verdict that their user means."""

import pytest

import tensorplan as tp
from tensorplan.runtimes.runtime import Micro
from tensorplan_resources import EXAMPLES

MODEL = EXAMPLES[0]
RECORDS = "id,lower,upper,size\nin,0,2,32\nmid,1,3,8\n"
SHAPES = "first,last,b,h,w,c\n0,0,1,8,8,8\n1,1,1,8,8,4\n1,1,1,8,8,4\n"


def test_verify_takes_the_plan_inside_a_model(run, write, tmp_path):
    written = run("plan", MODEL, "--target", "micro", "--overlap", "-o", tmp_path / "good.tflite", "--json").json
    result = run("verify", tmp_path / "good.tflite", "--json").json
    assert (result["verdict"], result["total"]) == ("fits" if Micro.is_installed() else "unknown", written["total"])


def test_objects_are_chosen_where_one_block_cannot_be_allocated(run, write):
    result = run("compare", write("first,last,size\n" + "0,0,600000000\n" * 2), "--device", "adreno-650")
    assert (result.status, "Passed over offsets/" in result.out) == (0, True)


def test_shapes_in_buffers_share_memory_as_bytes_do(run, write):
    assert run("compare", write(SHAPES), "--storage", "buffer", "--budget", 2048).status == 0


def test_pools_with_both_sorts_of_plan_can_be_checked(run, write):
    assert run("check", write("first,last,size,offset,object,pool\n0,0,8,0,,a\n0,0,8,,0,b\n")).status == 0


@pytest.mark.parametrize("target", ["gpu", "micro", "litert"])
def test_an_alignment_changes_our_plans_and_not_the_runtimes(target):
    plain, aligned = (tp.compare(tp.load(MODEL, target=target, alignment=each), time_limit=0) for each in (1, 100_000))
    assert aligned.runtime_total == plain.runtime_total
    assert not any(plan.strategy.endswith(target) for plan in aligned.plans.values())


def test_an_arena_is_not_held_to_a_devices_alignment(run):
    assert run("compare", MODEL, "--target", "litert", "--device", "mali-g610").status == 0


def test_an_alignment_adds_to_the_devices(run, write):
    assert run("compare", write(RECORDS), "--device", "adreno-650", "--align", 16).status == 0


def test_a_record_file_counts_an_overhead_and_says_what_it_ignores(run, write):
    result = run("compare", write(RECORDS), "--overhead", 1000, "--budget", 100, "--overlap", "--json")
    assert (result.status, "it needs a model" in result.err) == (1, True)
    assert "It needs 1,040 bytes, 940 over the budget. No plan can fit" in result.json["problems"][0]


def test_a_table_that_loses_the_storage_says_so(run, write, tmp_path):
    assert "kind of image" in run("plan", write(SHAPES), "--storage", "texture-3d", "-o", tmp_path / "plan.csv").err
