"""See why a neural network needs its memory, make it fit a phone or a microcontroller, and prove that it does.

The names in `__all__` are the public API. The modules behind them may change.
"""

from tensorplan._support.errors import (
    CancelledError,
    DeviceError,
    ExportError,
    InputError,
    InvalidPlanError,
    TensorPlanError,
    TimeLimitError,
    UnsupportedStrategyError,
)
from tensorplan._support.progress import Progress
from tensorplan._support.units import format_bytes, parse_bytes, parse_shape
from tensorplan.api.compare import compare, plan, strategy_names
from tensorplan.api.diff import Diff, TensorChange, diff
from tensorplan.api.export import export
from tensorplan.api.fit import fit
from tensorplan.api.load import load
from tensorplan.api.remedies import Remedy, remedies
from tensorplan.api.sweep import Sweep, SweepPoint, sweep
from tensorplan.api.verify import find_accelerator, verify
from tensorplan.check import Fault, check
from tensorplan.device.discovery import devices, find_device
from tensorplan.device.profiles import profiles, read_devices, save_profile
from tensorplan.device.verification import Verdict
from tensorplan.engine.loader import FILE_SUFFIXES
from tensorplan.fitting.result import Fit
from tensorplan.fitting.trials import Rewrite
from tensorplan.formats.bundles import MemberError
from tensorplan.formats.model_reader import MODEL_SUFFIXES
from tensorplan.graph.inputs import MissingShapeError, ModelInput
from tensorplan.graph.tensor_info import TensorInfo
from tensorplan.planning.account import Peak, PeakTensor
from tensorplan.planning.blockers import Blocker
from tensorplan.planning.comparison import Comparison, Outcome, PoolComparison
from tensorplan.planning.verdict import judge
from tensorplan.problem.bounds import live_bytes, peak_breadth, positional_maxima, task_profile
from tensorplan.problem.delegation import CpuOperator, Delegation, Handover, TensorFate
from tensorplan.problem.deployment import OtherMemory
from tensorplan.problem.device import Device
from tensorplan.problem.layout import Layout, StorageType
from tensorplan.problem.modules import Module
from tensorplan.problem.notices import Finding, Notice
from tensorplan.problem.outline import Outline
from tensorplan.problem.plans import ObjectPlan, OffsetPlan, Plan
from tensorplan.problem.pool import Pool
from tensorplan.problem.problem import Problem
from tensorplan.problem.records import Records, SizeKind
from tensorplan.rewrites.candidate import RewriteStep
from tensorplan.strategies.clock import DEFAULT_TIME_LIMIT
from tensorplan.targets import TARGETS, find_target
from tensorplan.targets.base import Target
from tensorplan.targets.micro.cores import Board, boards
from tensorplan.targets.options import Option

__all__ = [
    "DEFAULT_TIME_LIMIT",
    "FILE_SUFFIXES",
    "MODEL_SUFFIXES",
    "TARGETS",
    "Blocker",
    "Board",
    "CancelledError",
    "Comparison",
    "CpuOperator",
    "Delegation",
    "Device",
    "DeviceError",
    "Diff",
    "ExportError",
    "Fault",
    "Finding",
    "Fit",
    "Handover",
    "InputError",
    "InvalidPlanError",
    "Layout",
    "MemberError",
    "MissingShapeError",
    "ModelInput",
    "Module",
    "Notice",
    "ObjectPlan",
    "OffsetPlan",
    "Option",
    "OtherMemory",
    "Outcome",
    "Outline",
    "Peak",
    "PeakTensor",
    "Plan",
    "Pool",
    "PoolComparison",
    "Problem",
    "Progress",
    "Records",
    "Remedy",
    "Rewrite",
    "RewriteStep",
    "SizeKind",
    "StorageType",
    "Sweep",
    "SweepPoint",
    "Target",
    "TensorChange",
    "TensorFate",
    "TensorInfo",
    "TensorPlanError",
    "TimeLimitError",
    "UnsupportedStrategyError",
    "Verdict",
    "boards",
    "check",
    "compare",
    "devices",
    "diff",
    "export",
    "find_accelerator",
    "find_device",
    "find_target",
    "fit",
    "format_bytes",
    "judge",
    "live_bytes",
    "load",
    "parse_bytes",
    "parse_shape",
    "peak_breadth",
    "plan",
    "positional_maxima",
    "profiles",
    "read_devices",
    "remedies",
    "save_profile",
    "strategy_names",
    "sweep",
    "task_profile",
    "verify",
]
