"""Why TFLite Micro cannot run a model, whatever the memory."""

from collections.abc import Iterator

from tensorplan._support.units import counted, shape_text
from tensorplan.graph import Role, Tensor
from tensorplan.problem.notices import Finding
from tensorplan.targets.flex import is_flex
from tensorplan.targets.micro.kernels.call import Call
from tensorplan.targets.micro.kernels.library import Kernel
from tensorplan.targets.micro.schedule import Schedule

MOST_JOINED = 10

_TO_INT8 = "Convert the model with full integer quantisation to int8."
_NO_KERNEL = "has no kernel in TFLite Micro. Replace it in the model."
_UNSIZED_TYPES = ("string", "variant")


def obstacles(schedule: Schedule) -> Iterator[Finding]:
    """Yield a finding for each kind of operator and cause. Missing kernels come first, as they do in the runtime."""
    graph, library = schedule.graph, schedule.build.library
    places: dict[tuple[str, str], list[str]] = {}
    for (number, place), call in schedule.calls.items() if graph.is_tflite else ():
        stored = schedule.stored.subgraphs[number].tensors
        outputs = [stored[index] for index in call.operator.writes]
        if cause := _cause(call, library.kernel(call.operator), outputs) or library.known_fault(call):
            where = f"operator {place}" + (f" of subgraph {number}" if number else "")
            places.setdefault((call.operator.kind, cause), []).append(where)
    for (kind, cause), (first, *others) in sorted(places.items(), key=lambda entry: entry[0][1] != _NO_KERNEL):
        more = f", and {counted(len(others), 'more operator')}" if others else ""
        yield Finding(f"{kind} ({first}{more}) {cause}")


def _cause(call: Call, kernel: Kernel | None, stored_outputs: list[Tensor]) -> str | None:
    if is_flex(call.operator):
        return "is a Flex operator, which needs TensorFlow. Convert the model with built-in operators only."
    if kernel is None and not call.operator.is_custom:
        if call.operator.kind == "DENSIFY":
            return "expands sparse weights, which TFLite Micro cannot do. Convert the model without sparsity."
        return _NO_KERNEL
    if call.operator.kind == "CONCATENATION" and len(call.operator.inputs) > MOST_JOINED:
        return f"has more than the {MOST_JOINED} inputs that TFLite Micro takes. Concatenate them in groups."
    if unsized := [tensor for tensor in (*call.operands("i*"), *call.operands("o*")) if tensor.dtype in _UNSIZED_TYPES]:
        return f"has a {unsized[0].dtype} operand, which TFLite Micro cannot hold. Take that step out of the model."
    return kernel and (_wrong_types(call, kernel) or _computed(call, kernel) or _wrong_size(call, stored_outputs))


def _wrong_types(call: Call, kernel: Kernel) -> str | None:
    for names, accepted in kernel.types.items():
        found = [tensor.dtype for name in names.split("/") for tensor in call.operands(name)]
        if len(found) != len(names.split("/")) or "/".join(found) in accepted.split():
            continue
        if "float16" in found:
            return f"has fp16 weights or tensors, which TFLite Micro lacks. {_TO_INT8}"
        if len(found) > 1 and found[0] == "float32" and "int" in found[1] and names.split("/")[1][0] == "i":
            return (
                f"is hybrid, with a float32 input and {found[1]} weights, which TFLite Micro does not run. {_TO_INT8}"
            )
        advice = _TO_INT8 if "uint8" in found else "Convert the model to those types."
        where = "operands" if "/" in names else f"as {_operand(names)}"
        return f"has {'/'.join(found)} {where}, where TFLite Micro takes only {', '.join(accepted.split())}. {advice}"
    return None


def _computed(call: Call, kernel: Kernel) -> str | None:
    for name in kernel.constants.split():
        if any(tensor.role is not Role.CONSTANT for tensor in call.operands(name)):
            return f"needs {_operand(name)} to be a constant. Convert the model with fixed shapes."
    return None


def _wrong_size(call: Call, stored_outputs: list[Tensor]) -> str | None:
    if not stored_outputs or not (inputs := call.operands("i0")):
        return None
    stored, kind = stored_outputs[0], call.operator.kind
    needed = inputs[0].elements if kind == "RESHAPE" else call.output.elements
    must_match = kind in ("RESHAPE", "BATCH_MATMUL") or (kind == "EMBEDDING_LOOKUP" and needed > stored.elements)
    if not must_match or stored.elements == needed:
        return None
    return (
        f"gives {counted(needed, 'element')}, but the file stores its output as {shape_text(stored.shape)}. "
        "TFLite Micro works out no shapes, so give the inputs' shapes and export it, or convert it with fixed ones."
    )


def _operand(name: str) -> str:
    return f"its {'input' if name[0] == 'i' else 'output'} {name[1]}"
