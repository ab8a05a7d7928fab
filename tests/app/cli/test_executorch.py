"""Every command takes a .pte file."""

import json

import pytest

from pte_programs import BYTES, chain, needs_executorch, save, two_conds, view_of_a_cond, with_caches


@pytest.mark.usefixtures("without_executorch")
def test_check_finds_a_fault_that_plan_repairs(run, tmp_path):
    faulty, repaired = save(tmp_path / "faulty.pte", two_conds(at=8 * BYTES)), tmp_path / "repaired.pte"
    found = run("check", faulty, "--json")
    assert (found.status, found.json["valid"]) == (1, False)
    assert "instruction 11 (aten::sin.out) writes value" in found.json["problems"][0]
    assert run("verify", faulty, "--json").json["verdict"] == "invalid-plan"
    assert run("plan", faulty, "-o", repaired).status == 0
    assert run("check", repaired).status == 0


@pytest.mark.parametrize("command", ["plan", "fit"])
def test_a_fault_that_no_plan_repairs_writes_nothing(run, tmp_path, command):
    result = run(command, save(tmp_path / "model.pte", view_of_a_cond()), "-o", tmp_path / "out.pte")
    assert (result.status, "No new plan repairs this" in result.out) == (1, True)
    assert not (tmp_path / "out.pte").exists()


def test_check_does_not_pass_what_it_does_not_understand(run, tmp_path):
    path = save(tmp_path / "model.pte", chain(), extra={8: ("I", 1)})
    result = run("check", path, "--json")
    assert (result.status, result.json["valid"], "field 8 of the program" in result.json["problems"][0]) == (
        3,
        None,
        True,
    )
    assert run("plan", path, "-o", tmp_path / "out.pte").status == 2


@pytest.mark.usefixtures("without_executorch")
def test_compare_offers_the_plan_another_order_and_overlap(run, tmp_path):
    path = save(tmp_path / "model.pte", with_caches())
    assert {"export", "fit"} <= {
        each["name"] for each in run("compare", path, "--budget", "17KiB", "--json").json["remedies"]
    }
    result = run("fit", path, "--budget", "17KiB", "-o", tmp_path / "out.pte")
    assert (result.status, "another order" in result.out) == (0, True)
    remedies = run("compare", save(path, chain()), "--budget", BYTES, "--json").json["remedies"]
    assert ("overlap", True) in [(each["name"], each["fits"]) for each in remedies]


@pytest.mark.parametrize("suffix", [".json", ".csv", ".html", ".svg"])
def test_other_exports(run, tmp_path, suffix):
    path = save(tmp_path / "model.pte", with_caches("one", arena=2), with_caches("other", arena=2))
    assert run("plan", path, "--overlap", "-o", output := tmp_path / f"plan{suffix}").status == 0
    assert run("check", output).status == 0 if suffix in (".json", ".csv") else output.stat().st_size


def test_diff_shows_what_grew(run, tmp_path):
    old, new = (save(tmp_path / f"{layers}.pte", with_caches(layers=layers)) for layers in (2, 3))
    assert run("diff", old, new, "--max-growth", "1KiB").status == 1
    assert run("diff", old, new, "--max-growth", "8KiB").status == 0


@needs_executorch
def test_verify_runs_the_program(run, tmp_path):
    result = run("verify", save(tmp_path / "model.pte", chain()))
    assert (result.status, "a real run in ExecuTorch" in result.out) == (0, True)


def test_a_trace_with_a_delegate_leaves_no_verdict(run, write):
    event = {"name": "y", "cat": "memory_allocation", "ts": 0, "dur": 4096, "pid": 1, "tid": 0}
    path = write(json.dumps({"traceEvents": [event | {"args": {"op_name": "executorch_call_delegate"}}]}), "trace.json")
    assert [run("compare", path, "--budget", budget).status for budget in ("1KiB", "1MB")] == [1, 3]
