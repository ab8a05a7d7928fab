"""ExecuTorch's runtime, which is optional, and what it is asked beside the usual."""

from importlib.util import find_spec
from types import MappingProxyType
from typing import NamedTuple

from tensorplan.runtimes.runtime import Runtime


class TensorArgument(NamedTuple):
    """It stands for the next of the run's inputs."""

    dim_order: tuple[int, ...]


class Call(NamedTuple):
    method: str
    arguments: tuple[TensorArgument | int | float | bool | str | None, ...]


class Executorch(Runtime):
    """Its option `calls` lists groups of them. One inference makes all, and gives all their outputs.

    The methods of a group share their arenas, each as large as any of them needs. `data` names a .ptd file, if one is
    needed, and `libraries` are the namespaces of the operators.
    """

    name = "ExecuTorch"
    _module = "tensorplan.runtimes.executorch_worker"
    _environment = MappingProxyType({"EXECUTORCH_PYBINDINGS_TENSOR_OUTPUT": "executorch"})  # and not torch's tensors

    INSTALL_ADVICE = "Install the executorch package beside tensorplan"

    @staticmethod
    def is_installed() -> bool:
        return find_spec("executorch") is not None
