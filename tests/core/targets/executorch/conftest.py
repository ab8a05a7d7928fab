from dataclasses import replace

import pytest

import tensorplan as tp
from tensorplan._support.progress import Monitor
from tensorplan.runtimes.executorch import Executorch
from tensorplan.runtimes.feeds import Feed
from tensorplan.runtimes.protocol import Result
from tensorplan.targets.executorch.running import run_of

FEEDS = (*(Feed(-1, 1, seed) for seed in range(6)), Feed(0.1, 1), Feed(-1, -0.1))


@pytest.fixture(scope="module")  # other modules test that no child process is left
def outputs_of():
    """Gives the bytes of a file's outputs in the real runtime, over several calls of every method."""
    if not Executorch.is_installed():
        pytest.skip("needs the executorch package")
    with Executorch() as runtime:

        def run(path):
            asked = replace(run_of(tp.load(path), path.read_bytes(), with_outputs=True), feeds=FEEDS)
            result = runtime.run(asked, Monitor())
            assert isinstance(result, Result), result
            return [output.tobytes() for outputs in result.outputs for output in outputs]

        yield run
