"""The `onnxruntime` target: a session on the CPU, from loading through its second run.

optimised      the graph that really runs, tied back to the file's nodes
planner        which tensors share a buffer, and where the memory pattern puts those
regions        what its arena then asks of malloc
lowering       all that as a Problem, with estimates for the memory beside the tensors
measurement    the true peak of the heap, in the same parts
rewrite_costs  what `fit` needs to know

The rules were observed in onnxruntime 1.32.
"""

from tensorplan.targets.base import Target
from tensorplan.targets.options import Option, Tuning


def _switch(name: str, default: bool, title: str, text: str) -> Option[bool]:
    return Option(name, "switch", default, title, text, is_rare=True)


PATTERN = _switch("enable_mem_pattern", True, "Memory pattern", "From the second run on, it takes one more block.")
ARENA = _switch("enable_cpu_mem_arena", True, "Memory arena", "It keeps what tensors have taken, for the next run.")
REUSE = _switch("enable_mem_reuse", True, "Reuse of buffers", "A buffer waits for the next tensor of its shape.")
UNPACKED = _switch("disable_prepacking", False, "No packing", "Weights are then packed anew in every run.")
PREPACKED = _switch(
    "prepacked_weights",
    False,
    "Pre-packed weights",
    "The session loads a model that onnxruntime has saved with its packed weights in another file, which is mapped.",
)
EXTENSION = Option(
    "arena_extend_strategy",
    "name",
    "next-power-of-two",
    "Arena grows by",
    "How large each further region of the arena is.",
    choices=lambda: {"next-power-of-two": "Doubling", "same-as-requested": "What is asked for"},
    is_rare=True,
)
LEVEL = Option(
    "graph_optimization_level",
    "name",
    "all",
    "Optimisation",
    "How far it fuses nodes. Only `all` pads the channels of convolutions.",
    choices=lambda: {"all": "All", "extended": "Extended", "basic": "Basic", "none": "None"},
    is_rare=True,
)
THREADS = Option("intra_op_num_threads", "count", 1, "Threads", "Those within one operator.", is_rare=True)

_NO_PATTERN = "options.enable_mem_pattern = False"


class OnnxruntimeTarget(Target):
    name = "onnxruntime"
    title = runtime = "onnxruntime"
    place = "onnxruntime on a CPU"
    formats = (".onnx",)
    converts = ()
    runtime_options = PATTERN, ARENA, REUSE, EXTENSION, LEVEL, UNPACKED, PREPACKED, THREADS
    tunings = (
        Tuning("no-pattern", "No memory pattern", {PATTERN.name: "false"}, _NO_PATTERN),
        Tuning("no-reuse", "No reuse of buffers", {REUSE.name: "false"}, "options.enable_mem_reuse = False"),
        Tuning(
            "no-arena",
            "No arena",
            {PATTERN.name: "false", ARENA.name: "false"},
            f"{_NO_PATTERN}; options.enable_cpu_mem_arena = False",
        ),
        Tuning(
            "prepacked",
            "Pre-packed weights",
            {PREPACKED.name: "true"},
            'options.optimized_model_filepath = "packed.onnx"; '
            'options.add_session_config_entry("session.optimized_model_external_initializers_file_name", "weights"); '
            'options.add_session_config_entry("session.save_external_prepacked_constant_initializers", "1")'
            "  # once, on the same kind of processor; then load packed.onnx",
        ),
    )
    measures_rewrites = True
    replay_caveat = "This shows that the plan is sound. onnxruntime itself takes no plan but its own."
    _backend = "tensorplan.targets.onnxruntime.backend:OnnxruntimeBackend"
