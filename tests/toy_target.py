"""A target that exists only in the tests. One row in TARGETS is all that the front ends are told of it."""

from dataclasses import replace
from types import MappingProxyType

import tensorplan as tp
from tensorplan.targets.base import Backend
from tensorplan.targets.options import OVERHEAD

GUARD = tp.Option("guard_band", "size", None, "Guard band", "Bytes to keep free after each tensor.", is_rare=True)
BANKS = tp.Option("banks", "count", 1, "Banks", "How many copies of each tensor it keeps.", is_rare=True)


def stock_plan(records, run):
    return replace(run("offsets/naive"), strategy="toy/stack")


class ToyTarget(tp.Target):
    """It keeps a model's inputs and outputs, and never reuses memory."""

    name, title, runtime = "toy", "Toy board", "The toy runtime"
    own_options, runtime_options = (OVERHEAD, GUARD), (BANKS,)
    exports = MappingProxyType({".toy": "Linker Script"})
    stock_modes = MappingProxyType({"toy/stack": "one stack"})
    _backend = "toy_target:ToyBackend"


class ToyBackend(Backend):
    def lower(self, graph, options):
        tensors = [graph.main.tensors[index] for index in (*graph.main.inputs, *graph.main.outputs)]
        sizes = [options[BANKS] * tensor.nbytes + (options[GUARD] or 0) for tensor in tensors]
        records = tp.Records(sizes, range(len(sizes)), range(len(sizes)))
        overhead = options[OVERHEAD] or 0
        beside = (tp.OtherMemory("firmware", overhead, "as stated", (("firmware", overhead),)),)
        return tp.Problem((tp.Pool("arena", records, runtime=stock_plan),), beside=beside)

    def export(self, shipment, path, monitor):
        return {path: f"ARENA = {shipment.plans['arena'].total};".encode()}, ()
