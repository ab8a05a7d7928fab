"""The exported C++ is compiled and run, against as much of TFLite Micro's headers as it needs."""

import subprocess

import numpy as np
import pytest
from ai_edge_litert.interpreter import Interpreter, OpResolverType

import tensorplan as tp
from micro_models import Net, small_cnn, with_float_ends

# Only these operators exist, so no other can be named.
OPERATORS = ("Add", "Conv2D", "DepthwiseConv2D", "Dequantize", "MaxPool2D", "Pad", "Quantize", "Relu", "Reshape")
RESOLVER = """
namespace tflite { template <unsigned N> struct MicroMutableOpResolver {
  unsigned added = 0;
  TfLiteStatus add() { return ++added <= N ? kTfLiteOk : kTfLiteError; }
  %s
}; }
"""
# An inference prints its input, and reads its output.
INTERPRETER = """
#include <cstdint>
#include <cstdio>
enum TfLiteStatus { kTfLiteOk, kTfLiteError };
struct TfLiteTensor { struct { void *data; } data; size_t bytes; };
namespace tflite { struct MicroInterpreter {
  TfLiteTensor source, result;
  TfLiteTensor *input(size_t) { return &source; }
  TfLiteTensor *output(size_t) { return &result; }
  TfLiteStatus Invoke() {
    std::fwrite(source.data.data, 1, source.bytes, stdout);
    return std::fread(result.data.data, 1, result.bytes, stdin) ? kTfLiteOk : kTfLiteError;
  }
}; }
"""
PROGRAM = """
#include "1 net.h"
#include <cstdlib>
int main(int count, char **sizes) {
  static float source[1 << 14], result[1 << 14];
  if (count > 1) {
    tflite::MicroInterpreter interpreter{{{source}, std::strtoul(sizes[1], nullptr, 10)}, {{result}, sizeof result}};
    return !tensorplan_1_net_self_test(interpreter);
  }
  tensorplan_1_net_resolver resolver;
  if (tensorplan_1_net_add_operators(resolver) != kTfLiteOk) return 1;
  if (reinterpret_cast<std::uintptr_t>(tensorplan_1_net_data) % 16) return 2;
  std::printf("%u %lu\\n", resolver.added, TENSORPLAN_1_NET_ARENA_BYTES);
  std::fwrite(tensorplan_1_net_data, 1, TENSORPLAN_1_NET_MODEL_BYTES, stdout);
}
"""

pytestmark = pytest.mark.usefixtures("one_litert")


@pytest.fixture
def project(tmp_path):
    headers = tmp_path / "tensorflow/lite/micro"
    headers.mkdir(parents=True)
    methods = " ".join(f"TfLiteStatus Add{name}() {{ return add(); }}" for name in OPERATORS)
    (headers / "micro_mutable_op_resolver.h").write_text(RESOLVER % methods)
    (headers / "micro_interpreter.h").write_text(INTERPRETER)
    (tmp_path / "main.cc").write_text(PROGRAM)
    return tmp_path


def export(model, *names, **options):
    comparison = tp.compare(tp.load(model, **options))
    notices = [tp.export(comparison.plans, model.with_name(name), problem=comparison.problem) for name in names]
    return comparison.needed, " ".join(notices[0])


def build(project):
    command = ["c++", "-std=c++11", "-Wall", "-Wextra", "-Werror", "-I.", "main.cc", "1 net.cc", "-o", "firmware"]
    subprocess.run(command, cwd=project, check=True)
    return project / "firmware"


def test_the_source_compiles_and_holds_the_planned_model(project):
    needed, _ = export(small_cnn(project / "model.tflite"), "1 net.cc", "planned.tflite", mcu="cortex-m4")
    printed = subprocess.run(build(project), capture_output=True, check=True).stdout
    assert printed == f"7 {needed}\n".encode() + (project / "planned.tflite").read_bytes()


@pytest.mark.parametrize("make", [small_cnn, with_float_ends, lambda path: small_cnn(path, "float32")])
def test_the_self_test_takes_rounding_and_finds_one_wrong_value(project, make):
    model = make(project / "model.tflite")
    export(model, "1 net.cc", mcu="cortex-m4")
    firmware = build(project)
    interpreter = Interpreter(
        str(model), experimental_op_resolver_type=OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES
    )
    interpreter.allocate_tensors()
    source = interpreter.get_input_details()[0]["index"]
    blank = interpreter.get_tensor(source)

    def self_test(output):
        return subprocess.run([firmware, str(blank.nbytes)], input=output, capture_output=True)

    failed_inference = self_test(b"")
    interpreter.set_tensor(source, np.frombuffer(failed_inference.stdout, blank.dtype).reshape(blank.shape))
    interpreter.invoke()
    right = interpreter.get_tensor(interpreter.get_output_details()[0]["index"]).ravel()
    wrong = right.copy()
    wrong[right.argmax()] = right.min()
    statuses = [self_test(output.tobytes()).returncode for output in (right, wrong)]
    assert (failed_inference.returncode, statuses) == (1, [0, 1])


def test_a_self_test_that_has_nothing_to_compare_says_so(project):
    net = Net()
    x = net.value([4])
    _, notices = export(
        net.save(project / "model.tflite", [x], [net.layer("Mystery", [x])]), "1 net.cc", target="micro"
    )
    assert "shows only that the model runs" in notices


DSP, HELIUM, CMSIS_NN = "-D__ARM_FEATURE_DSP", "-D__ARM_FEATURE_MVE", "-DCMSIS_NN"
BUILDS = {
    "reference": [DSP],
    "m4": [DSP, CMSIS_NN],
    "m55": [DSP, HELIUM, CMSIS_NN],
    "arduino": [DSP, "-DARDUINO"],
    "esp": ["-DESP_PLATFORM"],
    "overridden": ["-DTENSORPLAN_1_NET_ANY_KERNELS", "-DXTENSA"],
}


@pytest.mark.parametrize(
    ("own", "options"),
    [
        ("reference", {"mcu": "cortex-m4", "kernels": "reference"}),
        ("m4", {"mcu": "cortex-m4"}),
        ("m55", {"mcu": "cortex-m55"}),
        ("arduino", {"board": "nano-33-ble"}),
    ],
)
def test_a_plan_with_overlap_stops_any_other_build(project, own, options):
    net = Net("int8")
    x = net.value([1, 32, 32, 4])
    model = net.save(project / "model.tflite", [x], [net.windowed("CONV_2D", x, depth=4)])
    export(model, "1 net.cc", overlap=True, **options)
    commands = {name: ["c++", "-E", "-I.", *flags, "1 net.cc"] for name, flags in BUILDS.items()}
    errors = {
        name: subprocess.run(command, cwd=project, capture_output=True).stderr for name, command in commands.items()
    }
    assert [name for name, text in errors.items() if b"#error" not in text] == [own, "overridden"]
