"""A kernel library: for each operator, the memory that it takes, the types that it accepts, and its safe overlap."""

import tomllib
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from functools import cached_property
from types import MappingProxyType
from typing import Any, NamedTuple

from tensorplan.graph import Graph, Operator, Tensor
from tensorplan.targets.micro.kernels.abi import Abi
from tensorplan.targets.micro.kernels.call import MALFORMED, Call, Persistent, Request, Scratch, State
from tensorplan_resources import MICRO_TABLES

Rule = Callable[[Call], Iterable[Request]]
_Size = int | list[int]  # one for all, or one for each ABI


class Kernel(NamedTuple):
    """A row of a library's table. reference.toml explains the fields."""

    options: _Size = 0
    alignment: _Size = 4
    state: _Size = 0
    inspects: str = ""
    revisits: str = ""
    constants: str = ""
    types: Mapping[str, str] = MappingProxyType({})
    resolver: str = ""


class KernelMemory(NamedTuple):
    """What one operator takes, each kind in the order of its requests."""

    options: tuple[int, int] = (0, 1)  # the bytes and their alignment
    state: tuple[int, ...] = ()
    persistent: tuple[int, ...] = ()
    scratch: tuple[Scratch, ...] = ()
    inspected: tuple[Tensor, ...] = ()
    revisited: tuple[Tensor, ...] = ()


class KernelLibrary:
    """A subclass names its tables, and gives the rules that depend on the operands."""

    title: str
    tables: tuple[str, ...]  # each changes rows of those before it
    overlap_caveat: str  # for whom the distances hold
    timing = "reference"  # its section of instructions.toml
    has_subgraph_bases = True  # or else it looks up tensor i of every subgraph at entry i of an offline plan
    tail_error = 0.0  # the share by which the tail's size could be off

    def rule(self, kind: str) -> Rule | None:
        raise NotImplementedError

    def distance(self, call: Call, slot: int) -> int | None:
        """Return how many bytes below the input in `slot` the output must start, or None if they must stay apart."""
        raise NotImplementedError

    def variant(self, call: Call) -> str:
        """Name the code that it runs for these operands, if it has several kinds that differ in speed."""
        return ""

    def forgets_state(self, call: Call) -> bool:
        """Say whether an operator starts each inference afresh, where the reference kernel goes on."""
        return False

    def fault(self, call: Call) -> str | None:
        """Say why this library would compute wrong values, and what cures that. The text follows an operator's name."""
        return None

    def known_fault(self, call: Call) -> str | None:
        with suppress(*MALFORMED):
            return self.fault(call)
        return None

    @property
    def build_test(self) -> str:
        """A condition for the C preprocessor, which holds where firmware is compiled with this library."""
        raise NotImplementedError

    @property
    def upstream(self) -> str:
        """The commits that the rules describe."""
        return str(self._documents[-1]["upstream"])

    def kernel(self, operator: Operator) -> Kernel | None:
        return self._kernels.get((operator.is_custom, operator.kind))

    def resolver_methods(self, graph: Graph) -> list[str]:
        """Return the methods of MicroMutableOpResolver that register a model's operators."""
        kernels = (self.kernel(operator) for subgraph in graph.subgraphs for operator in subgraph.operators)
        return sorted({kernel.resolver for kernel in kernels if kernel})

    def replaces(self, operator: Operator) -> bool:
        """Say whether the operator does not run the reference kernel. Unless the table lists those, all its rows do."""
        table = self._documents[-1]
        return not operator.is_custom and operator.kind in (table.get("replaces", "").split() or table["builtin"])

    def memory(self, call: Call) -> KernelMemory:
        if (kernel := self.kernel(call.operator)) is None:
            return KernelMemory()
        requests: list[Request] = [State(_sized(kernel.state, call.abi))] if kernel.state else []
        if rule := self.rule(call.operator.kind):
            with suppress(*MALFORMED):
                requests += [request._replace(nbytes=max(request.nbytes, 0)) for request in rule(call)]
        return KernelMemory(
            (_sized(kernel.options, call.abi), _sized(kernel.alignment, call.abi)) if kernel.options else (0, 1),
            tuple(state.nbytes for state in requests if isinstance(state, State)),
            tuple(request.nbytes for request in requests if isinstance(request, Persistent)),
            tuple(request for request in requests if isinstance(request, Scratch)),
            tuple(tensor for name in kernel.inspects.split() if _applies(name, call) for tensor in call.operands(name)),
            tuple(tensor for name in kernel.revisits.split() for tensor in call.operands(name)),
        )

    @cached_property
    def _documents(self) -> list[dict[str, Any]]:
        return [tomllib.loads((MICRO_TABLES / name).read_text("utf-8")) for name in self.tables]

    @cached_property
    def _kernels(self) -> dict[tuple[bool, str], Kernel]:
        kernels: dict[tuple[bool, str], Kernel] = {}
        for document in self._documents:
            for is_custom, section in ((False, "builtin"), (True, "custom")):
                for kind, row in document.get(section, {}).items():
                    first = Kernel(resolver="Add" + kind.title().replace("_", ""))
                    kernels[is_custom, kind] = kernels.get((is_custom, kind), first)._replace(**row)
        lacking = self._documents[-1].get("lacks", "").split()
        return {key: kernel for key, kernel in kernels.items() if key[1] not in lacking}


def _sized(size: _Size, abi: Abi) -> int:
    return size if isinstance(size, int) else size[abi.column]


def _applies(operand: str, call: Call) -> bool:
    types = [tensor.dtype for tensor in call.operands("o0")]
    return {"?": types != ["float32"], "!": types == ["int8"]}.get(operand[-1], True)
