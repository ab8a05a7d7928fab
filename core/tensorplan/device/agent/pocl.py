"""Let the bundled PoCL compile on processors that are newer than its LLVM, such as AMD's Zen 4 and Zen 5."""

from __future__ import annotations

import ctypes
from pathlib import Path

import pyopencl as cl

from tensorplan.device.agent.protocol import BUNDLED_POCL

_BUNDLED_DEVICE = "OpenCL 3.0 PoCL HSTR: pthread-x86_64-unknown-linux-gnu-"
_LLVM_CPU_OFFSET = 640  # of `llvm_cpu` in that build's `struct _cl_device_id` (upstream: lib/CL/pocl_cl.h)
# PoCL picks its library of built-in functions by these features. Kernels must be compiled for the same processor as
# that library, or the two pass vectors in different registers.
_PROCESSORS = {"avx512f": b"skylake-avx512", "avx2": b"haswell"}
_GUESSES = b"generic", b"znver3"  # what LLVM 14 calls a processor that it does not know


def name_unknown_processor(handle: cl.Device) -> None:
    """Replace LLVM's guess at the processor, with which the compiler refuses the kernels or crashes.

    That release has no setting for it, so the name is changed in the driver's memory. The self-test still follows.
    """
    guess = handle.version.replace(_BUNDLED_DEVICE, "").encode()
    if handle.driver_version == BUNDLED_POCL and guess in _GUESSES:
        features = Path("/proc/cpuinfo").read_text().split()
        name = ctypes.c_char_p.from_address(handle.int_ptr + _LLVM_CPU_OFFSET)
        known = [processor for feature, processor in _PROCESSORS.items() if feature in features]
        if known and name.value == guess:
            name.value = known[0]  # the driver keeps the pointer, so these must be bytes that are never freed
