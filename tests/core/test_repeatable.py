"""The same command writes the same bytes, whatever the threads, the load or the process."""

import itertools
import os
import subprocess
import sys
import time
from dataclasses import replace

import numpy as np
import pytest

import tensorplan as tp
from generators import many_records
from micro_models import small_cnn
from tensorplan.strategies.clock import Effort


@pytest.fixture
def hard():
    """Records that no short search can settle."""
    records = many_records(300, longest=60)
    alignment = np.random.default_rng(0).choice([1, 7, 64], len(records))
    return tp.Problem((tp.Pool("arena", replace(records, alignment=alignment)),))


def searched(problem, **options):
    comparison = tp.compare(problem, strategies=["offsets/search"], **options)
    assert comparison.total > comparison.lower_bound
    return comparison


def test_neither_threads_nor_load_change_a_search_that_runs_out_of_steps(hard, monkeypatch):
    alone = searched(hard, time_limit=Effort(0.1), threads=1)
    seconds = itertools.count(time.perf_counter())
    monkeypatch.setattr(time, "perf_counter", lambda: next(seconds))  # a machine on which everything takes ages
    crowded = searched(hard, time_limit=Effort(0.1), threads=5)
    assert crowded.plans["arena"].offsets.tolist() == alone.plans["arena"].offsets.tolist()
    assert (alone.is_repeatable, crowded.is_repeatable) == (True, True)


def test_a_time_limit_that_cuts_a_search_short_is_told(hard):
    assert not searched(hard, time_limit=0.02).is_repeatable


def test_one_that_is_never_reached_is_not(tmp_path):
    assert tp.compare(tp.load(small_cnn(tmp_path / "model.tflite")), time_limit=600).is_repeatable


def test_fit_writes_the_same_file_in_another_process(tmp_path):
    model = small_cnn(tmp_path / "model.tflite")
    here, there = tmp_path / "here.tflite", tmp_path / "there.tflite"
    assert tp.fit(model, here, mcu="cortex-m4", threads=3).steps
    program = f"import tensorplan as tp; tp.fit({str(model)!r}, {str(there)!r}, mcu='cortex-m4', threads=1)"
    subprocess.run([sys.executable, "-c", program], check=True, env=os.environ | {"PYTHONHASHSEED": "7"})
    assert here.read_bytes() == there.read_bytes()
