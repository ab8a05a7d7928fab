"""What ML Drift decides by the device, in its OpenCL back end and in its WebGPU one."""

from functools import cached_property

from tensorplan._support.errors import InputError
from tensorplan.problem.device import Device
from tensorplan.problem.layout import Layout, Shape, StorageType
from tensorplan.targets.gpu.gpu_info import GpuInfo, widest_group
from tensorplan.targets.litert_gpu import LitertGpuTarget
from tensorplan.targets.options import TargetOptions

_STORAGE_TYPES = LitertGpuTarget.storage_types
_ANY_SIZE = 1 << 60
# Lavapipe, as the accelerator sees it. It has no limit on memory here, since it stands for any GPU.
_WEBGPU = Device(
    name="WebGPU",
    global_bytes=_ANY_SIZE,
    max_alloc_bytes=_ANY_SIZE,
    compute_units=4,
    shares_host_memory=True,
    fp16=True,
    image2d_max=(16384, 16384),
    image_channels=(4,),
    default_storage=StorageType.TEXTURE_2D,
)


def gpu_for(options: TargetOptions) -> "OpenClInfo":
    if options.storage and options.storage not in _STORAGE_TYPES:
        raise InputError(f"CompiledModel has no choice of {options.storage}. Choose {' or '.join(_STORAGE_TYPES)}.")
    if options.device is None:
        return WebGpuInfo(_WEBGPU, options.precision, options.storage)
    # An application can insist only on buffers. Upstream: CreateDelegate in LiteRT's ml_drift_delegate_create.cc.
    storage = options.storage if options.storage is StorageType.BUFFER else None
    return OpenClInfo(options.device, options.precision, storage)


class OpenClInfo(GpuInfo):
    checks_scratch = True

    @cached_property
    def storage(self) -> StorageType:
        """Upstream: GetFastestStorageType in cl/environment.cc."""
        usual = super().storage
        return StorageType.TEXTURE_2D if self.vendor == "adreno" and usual is StorageType.TEXTURE_ARRAY else usual

    def storage_beside(self, operand: Layout) -> StorageType:
        """Upstream: GpuModelBuilder::AddTensor in common/gpu_model_builder.cc."""
        return self.storage

    def most_parts(self, storage: StorageType) -> int:
        """Return the outputs of one task that splits. Upstream: GpuModelBuilder::Split."""
        return 8 if self.vendor == "mali" else 120

    @property
    def most_rows_fully_connected(self) -> int:
        """Up to so many rows, a product reads its weights as they lie.

        Upstream: GetRecommendedMaxTotalSpatialSize in common/kernels/fully_connected.cc.
        """
        doublings = (self.precision == "fp16") + (self.vendor != "mali") + (self.adreno_series >= 7)
        return min(4 << doublings, 16)

    def favours_winograd(self, tiles: int, source: Shape, result: Shape) -> bool:
        """Upstream: IsRecommendedForWinograd3x3TileNxN in common/winograd_util.cc."""
        least = (32, 16, 8 if self.vendor == "amd" else 16)
        if self.vendor == "adreno":
            least = ({3: 32, 4: 64, 5: 64}.get(self.adreno_series, 128), 32, 32)
        counts = (tiles * result.b, source.slices, result.slices)
        return all(count >= floor for count, floor in zip(counts, least, strict=True))


class WebGpuInfo(OpenClInfo):
    """A kernel may have only eight textures or buffers, and no buffer can be cut."""

    has_sub_buffers = False
    most_joined = 4

    def most_parts(self, storage: StorageType) -> int:
        return 3 if storage is StorageType.BUFFER else 4

    def slices_per_group(self, result: Shape) -> int:
        return widest_group(result.slices)
