"""What the delegate decides by the device: by its limits, and by who made it."""

import re
from dataclasses import dataclass, replace
from functools import cached_property

from tensorplan._support.integers import round_up
from tensorplan._support.units import exact_bytes
from tensorplan.problem.device import Device
from tensorplan.problem.layout import FLOAT_OF_PRECISION, PIXEL_CHANNELS, Layout, Shape, StorageType
from tensorplan.targets.gpu.identity import Identity

_TEXTURES = (StorageType.TEXTURE_2D, StorageType.TEXTURE_3D, StorageType.TEXTURE_ARRAY)


@dataclass(frozen=True)
class GpuInfo:
    device: Device
    asked_precision: str
    asked_storage: StorageType | None = None

    checks_scratch = False  # against the limits. The delegate does so only for Winograd's

    @cached_property
    def identity(self) -> Identity:
        return Identity.of(self.device)

    @property
    def vendor(self) -> str | None:
        return self.identity.vendor

    @property
    def adreno_series(self) -> int:
        return self.identity.adreno_series

    @property
    def precision(self) -> str:
        """A PowerVR's own word on fp16 does not count. Upstream: GpuInfoFromDeviceID in cl/cl_device.cc."""
        has_fp16 = not self.identity.is_powervr_ge8 if self.vendor == "powervr" else self.device.fp16
        return self.asked_precision if has_fp16 else "fp32"

    @cached_property
    def storage(self) -> StorageType:
        """The default storage type. Upstream: GetFastestStorageType in cl/environment.cc."""
        if chosen := self.asked_storage or self.device.default_storage:
            return chosen
        if self.adreno_series >= 6 and not self.device.has_2d_images_in_buffers:
            return StorageType.TEXTURE_ARRAY
        if self.vendor in ("adreno", "mali", "powervr"):
            return StorageType.TEXTURE_2D
        if self.vendor in ("nvidia", "amd") and self.device.image_buffer_max and self.device.opencl_version >= (1, 2):
            return StorageType.IMAGE_BUFFER
        return StorageType.BUFFER

    @property
    def has_sub_buffers(self) -> bool:
        return self.device.opencl_version >= (1, 1)

    @property
    def trusts_images_in_sub_buffers(self) -> bool:
        """Upstream: CanUseSubBufferForImage2d in cl/environment.cc."""
        if self.vendor == "powervr":
            major = re.match(r"\d{1,9}", self.device.driver)
            return major is not None and int(major[0]) >= 24
        return self.vendor != "nvidia" and self.identity.mali_generation not in ("Midgard", "Bifrost")

    def layout(self, shape: Shape, storage: StorageType, element: str | None) -> Layout:
        """Return the shape's layout, whether or not it is within the limits.

        Upstream pads the rows in GetBufferAssignment, in cl/inference_context.cc.
        """
        layout = Layout.of(shape, storage, element or FLOAT_OF_PRECISION[self.precision])
        if len(layout.extent) != 2 or not self.device.has_2d_images_in_buffers:
            return layout
        multiple = self.device.image_pitch_alignment
        if self.vendor == "adreno" and layout.pixel_bytes and multiple % layout.pixel_bytes == 0:
            multiple //= layout.pixel_bytes  # its drivers report bytes, not pixels
        return replace(layout, row_pitch=round_up(layout.extent[0], multiple))

    def first_choice(self, shape: Shape, element: str | None) -> StorageType:
        """Return the storage to try first. Fewer than four channels go unpadded, where the device has such a pixel.

        Upstream: ReserveGraphTensors in common/gpu_model.cc.
        """
        if self.storage in _TEXTURES and shape.c < PIXEL_CHANNELS:
            single = self.layout(shape, StorageType.SINGLE_TEXTURE_2D, element)
            if not self.unsupported_reason(single):
                return single.storage
        return self.storage

    def with_fallback(self, shape: Shape, storage: StorageType, element: str | None) -> tuple[Layout, str]:
        """Return the first layout within the limits, or else a buffer, and why that is not the one asked for.

        Upstream: TensorDescriptor::UpdateToSupportedStorageType in common/task/tensor_desc.cc.
        """
        layout = self.layout(shape, storage, element)
        if not (unsupported_reason := self.unsupported_reason(layout)) or storage is StorageType.BUFFER:
            return layout, ""
        second = self.layout(shape, StorageType.IMAGE_BUFFER, element)
        if self.unsupported_reason(second):
            second = self.layout(shape, StorageType.BUFFER, element)
        return second, f"not {storage}, since {unsupported_reason}"

    def storage_beside(self, operand: Layout) -> StorageType:
        """Return the storage to try first for a scratch value that stands in for an operand."""
        return operand.storage

    def unsupported_reason(self, layout: Layout) -> str | None:
        """Return the limit that a layout breaks, if any. The padding of rows is left out, as the delegate does.

        Upstream: TensorDescriptor::CanCreateTensorWithShape in common/task/tensor_desc.cc.
        """
        device, has_slices = self.device, len(layout.extent) == 3 and layout.extent[2] > 1
        if layout.pixels * layout.pixel_bytes > device.max_alloc_bytes:
            return f"it is over the largest allocation, {exact_bytes(device.max_alloc_bytes)}"
        if layout.storage is StorageType.IMAGE_BUFFER and device.opencl_version < (1, 2):
            return "that needs OpenCL 1.2"
        if layout.storage is StorageType.TEXTURE_3D and not has_slices and device.opencl_version < (1, 2):
            return "a depth of 1 needs OpenCL 1.2"
        if layout.storage is StorageType.TEXTURE_ARRAY and not has_slices and 3 <= self.adreno_series <= 5:
            return "this Adreno fails on arrays of one layer"
        return next(device.image_objections(layout), None)

    @property
    def most_joined(self) -> int:
        """The new inputs of one task that concatenates."""
        return 8 if self.vendor == "mali" else 120

    def favours_winograd(self, tiles: int, source: Shape, result: Shape) -> bool:
        """Upstream: IsRecommendedForWinograd4x4To6x6 in common/selectors/operation_selector.cc."""
        least = (32, 16, 8 if self.vendor == "amd" else 16)
        if self.vendor == "adreno":
            least = (128 if self.adreno_series == 6 else 64, 32, 32)
        return all(count >= floor for count, floor in zip((tiles, source.slices, result.slices), least, strict=True))

    def slices_per_group(self, result: Shape) -> int | None:
        """Return how a convolution's runtime weights are grouped, and so padded, or None where that is not known.

        Upstream: ConvGeneric::GuessBestParams in common/tasks/conv_generic.cc.
        """
        slices, is_half = result.slices, self.precision == "fp16"
        load = result.b * result.h * result.w * slices / max(self.device.compute_units, 1)
        widest = widest_group(slices)
        if self.adreno_series in (6, 7):
            return 2 if load > (1536 if is_half else 768) else 1
        if self.identity.mali_generation == "Valhall":
            return 2 if is_half and slices not in (1, 3) and load > 1536 else 1
        if self.vendor == "mali" and self.identity.model is None:
            return 1
        if self.vendor == "nvidia":
            warps = load / (64 * widest)
            group = 2 if warps < 4 and widest == 4 else widest
            return group // 2 if warps < 2 and group >= 2 else group
        return widest if self.vendor == "intel" else None


def widest_group(slices: int) -> int:
    """Return how many slices of its output a convolution computes at once, on a GPU with room for many."""
    return 4 if slices % 4 == 0 or slices >= 8 else 2 if slices % 2 == 0 or slices >= 4 else slices
