"""Plan the memory of a neural network's tensors, and prove on an OpenCL device that it fits.

The names in `__all__` are the public API. The modules behind them may change.
"""

from tensorplan.bounds import live_bytes, peak_breadth, positional_maxima, task_profile
from tensorplan.check import Fault, check
from tensorplan.compare import compare, plan, strategy_names
from tensorplan.comparison import Comparison, Finding, Outcome, PoolComparison
from tensorplan.delegation import CpuOperator, Delegation, Handover, TensorFate
from tensorplan.device.discovery import devices, find_device
from tensorplan.device.profiles import profiles, read_devices, save_profile
from tensorplan.device.verify import Verdict, verify
from tensorplan.errors import (
    CancelledError,
    DeviceError,
    ExportError,
    InputError,
    InvalidPlanError,
    TensorPlanError,
    TimeLimitError,
    UnsupportedStrategyError,
)
from tensorplan.export import export
from tensorplan.inputs import MissingShapeError, ModelInput
from tensorplan.layout import Layout, StorageType
from tensorplan.load import FILE_SUFFIXES, load
from tensorplan.plans import ObjectPlan, OffsetPlan, Plan
from tensorplan.problem import OtherMemory, Pool, Problem
from tensorplan.profile import Device
from tensorplan.progress import Progress
from tensorplan.records import Records, SizeKind
from tensorplan.strategies.effort import DEFAULT_TIME_LIMIT
from tensorplan.sweep import Sweep, SweepPoint, sweep
from tensorplan.tensor_info import TensorInfo
from tensorplan.units import format_bytes, parse_bytes, parse_shape

__all__ = [
    "DEFAULT_TIME_LIMIT",
    "FILE_SUFFIXES",
    "CancelledError",
    "Comparison",
    "CpuOperator",
    "Delegation",
    "Device",
    "DeviceError",
    "ExportError",
    "Fault",
    "Finding",
    "Handover",
    "InputError",
    "InvalidPlanError",
    "Layout",
    "MissingShapeError",
    "ModelInput",
    "ObjectPlan",
    "OffsetPlan",
    "OtherMemory",
    "Outcome",
    "Plan",
    "Pool",
    "PoolComparison",
    "Problem",
    "Progress",
    "Records",
    "SizeKind",
    "StorageType",
    "Sweep",
    "SweepPoint",
    "TensorFate",
    "TensorInfo",
    "TensorPlanError",
    "TimeLimitError",
    "UnsupportedStrategyError",
    "Verdict",
    "check",
    "compare",
    "devices",
    "export",
    "find_device",
    "format_bytes",
    "live_bytes",
    "load",
    "parse_bytes",
    "parse_shape",
    "peak_breadth",
    "plan",
    "positional_maxima",
    "profiles",
    "read_devices",
    "save_profile",
    "strategy_names",
    "sweep",
    "task_profile",
    "verify",
]
