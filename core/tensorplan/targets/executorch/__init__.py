"""The `executorch` target: the arenas of a .pte file, whose plan the runtime obeys.

lifetimes, in_place     when each buffer is alive; results that take an operand's bytes
arenas, shared_state    the records of one arena; the state that several methods keep in one
audit                   the file's own plan, and what is wrong with it
lowering                the pools, and all that lies beside them
deployment, running     what delegates take; the real runtime, which measures that and compares values
export, rewrite_costs   the patched file; what `fit` needs to know
"""

from types import MappingProxyType

from tensorplan.targets.base import Target
from tensorplan.targets.options import OVERHEAD, OVERLAP


class ExecutorchTarget(Target):
    name = "executorch"
    title = "ExecuTorch"
    place = "An application with ExecuTorch"
    runtime = "ExecuTorch"
    formats = (".pte",)
    own_options = OVERLAP, OVERHEAD
    exports = MappingProxyType({".pte": "Program with the Plan"})
    replay_caveat = "This shows that the plan is sound, and not that ExecuTorch runs with it. Verify the program."
    _backend = "tensorplan.targets.executorch.backend:ExecutorchBackend"
