"""Measure every target, with omnimalloc in the same run, and draw the chart for the manual.

Prints a Markdown table with the peer's figures in brackets. Exits 1 if a target is missed.
"""

import argparse
import os
import sys

import omnimalloc

import tensorplan as tp
from chart import chart
from compiled_model import compiled_model
from interpreter import interpreter
from measure import PEER_THREADS
from problems import SHARED, record_files
from quality import corpus, idealloc, large_tilings, minimalloc, open_problems, random_tilings
from rewriting import rewriting, rewriting_the_corpus
from scaling import SCALING, many_pools
from sessions import sessions
from speed import million, start_up, stock_strategies
from splitting import other_splits, whisper
from tensorplan._support.jit import Mode, running

_ALL = (
    corpus,
    minimalloc,
    open_problems,
    random_tilings,
    large_tilings,
    idealloc,
    stock_strategies,
    million,
    start_up,
    *SCALING,
    many_pools,
    interpreter,
    sessions,
    rewriting,
    rewriting_the_corpus,
    whisper,
    other_splits,
    compiled_model,
    chart,
)
PARTS = {part.__name__: part for part in _ALL}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS, metavar="PART", help=", ".join(PARTS))
    names = parser.parse_args().only
    if not SHARED.is_dir():
        sys.exit(f"The public models and record files must be in {SHARED}.")
    with running(Mode.COMPILED):  # compiling is not what is measured
        for strategy in tp.strategy_names():
            tp.plan(record_files("minimalloc")["D"], strategy, time_limit=0.5)
    print(f"omnimalloc {omnimalloc.__version__} with {PEER_THREADS} threads; {os.cpu_count()} cores\n")
    print("| Work | Target | Measured (omnimalloc) | Met |\n|---|---|---|---|")
    all_met = True
    for name in names:
        for row in PARTS[name]():
            print(f"| {row.work} | {row.target} | {row.measured} | {'yes' if row.is_met else 'NO'} |", flush=True)
            all_met &= row.is_met
    sys.exit(not all_met)


if __name__ == "__main__":
    main()
