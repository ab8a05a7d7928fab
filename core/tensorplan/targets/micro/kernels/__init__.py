"""What TFLite Micro's kernels take, for each core and kernel library.

abi, call, library             the word size; an operator with its operands; what a library is
reference, custom              the reference kernels, and the custom operators that come with them
cmsis_nn, esp_nn, arduino      the optimised libraries, as far as they differ
window, reference_overlap      the order in which kernels read and write

The sizes that do not depend on the operands are tables, in tensorplan_resources/micro.
"""

from typing import Any, NamedTuple

from tensorplan._support.errors import InputError
from tensorplan.targets.micro.cores import ARDUINO, CURRENT, EARLY_ESP_NN, MENDED_CMSIS_NN, OPTIMISED, REFERENCE
from tensorplan.targets.micro.kernels.abi import ARM, ESP, HOST, Abi
from tensorplan.targets.micro.kernels.arduino import Arduino
from tensorplan.targets.micro.kernels.cmsis_nn import CmsisNn, Extension, MendedCmsisNn
from tensorplan.targets.micro.kernels.esp_nn import EarlyEspNn, EspNn
from tensorplan.targets.micro.kernels.library import KernelLibrary
from tensorplan.targets.micro.kernels.reference import PackagedReference, Reference


class Build(NamedTuple):
    """TFLite Micro as it is compiled for one core, with one library."""

    mcu: str | None  # None is this host
    kernels: str
    abi: Abi
    library: KernelLibrary
    release: str = CURRENT

    def __reduce__(self) -> tuple[Any, ...]:
        return build_for, (self.mcu, self.kernels, self.release)

    @property
    def title(self) -> str:
        return f"{self.mcu or 'this 64-bit host'} with {self.library.title}"

    @property
    def was_observed(self) -> bool:
        """Whether the rules were checked against a runtime on such a core, and not only read."""
        return self.abi != ESP


HOST_BUILD = Build(None, REFERENCE, HOST, PackagedReference())

_REFERENCE_KERNELS = Reference()
_EXTENSIONS = {"cortex-m0": Extension.NONE, "cortex-m4": Extension.DSP, "cortex-m55": Extension.HELIUM}
_IS_S3 = {"esp32": False, "esp32-s3": True}
_OPTIMISED: dict[tuple[str | None, str], KernelLibrary] = {
    **{(mcu, CURRENT): CmsisNn(extension) for mcu, extension in _EXTENSIONS.items()},
    **{(mcu, MENDED_CMSIS_NN): MendedCmsisNn(extension) for mcu, extension in _EXTENSIONS.items()},
    **{(mcu, ARDUINO): Arduino(_EXTENSIONS[mcu]) for mcu in ("cortex-m0", "cortex-m4")},
    **{(mcu, CURRENT): EspNn(is_s3=is_s3) for mcu, is_s3 in _IS_S3.items()},
    **{(mcu, EARLY_ESP_NN): EarlyEspNn(is_s3=is_s3) for mcu, is_s3 in _IS_S3.items()},
}


def build_for(mcu: str | None, kernels: str | None = None, release: str | None = None) -> Build:
    """`mcu` is one of `cores.MCUS`. A core has the optimised kernels unless the others are named."""
    release = release or CURRENT
    if release != CURRENT and (kernels == REFERENCE or (mcu, release) not in _OPTIMISED):
        cores = " or ".join(str(core) for core, own in _OPTIMISED if own == release)
        raise InputError(
            f"the release {release} has optimised kernels for the {cores}. Name those, or another release."
        )
    if mcu is None:
        return HOST_BUILD
    library = _REFERENCE_KERNELS if kernels == REFERENCE else _OPTIMISED[mcu, release]
    return Build(mcu, kernels or OPTIMISED, ARM if mcu in _EXTENSIONS else ESP, library, release)
