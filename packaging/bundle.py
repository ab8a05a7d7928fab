"""Build the self-contained Linux bundle: dist/tensorplan, and an archive of it.

Usage: make bundle
"""

import platform
import shutil
from importlib.metadata import version
from importlib.util import find_spec
from pathlib import Path

import PyInstaller.__main__
import pyopencl

from tensorplan_resources import ICON

HERE = Path(__file__).parent
ROOT = HERE.parent
DIST = ROOT / "dist"

# Targets and child processes are imported by name, and these libraries find their own parts that way too.
_BY_NAME = ("tensorplan", "tensorplan_app", "onnx.reference", "onnx_shape_inference", "rich", "shellingham")
_UNUSED = ("IPython", "hypothesis", "matplotlib", "mypy", "pandas", "PIL", "pytest", "scipy", "tkinter")


def arguments() -> list[str]:
    optional = ["tflite_micro"] if find_spec("tflite_micro") else []
    return [
        str(HERE / "entry.py"),
        "--name=tensorplan",
        "--noconfirm",
        "--log-level=WARN",
        *(f"--{option}={DIST / 'work'}" for option in ("workpath", "specpath")),
        f"--distpath={DIST}",
        *(f"--paths={ROOT / folder}" for folder in ("core", "app", "resources")),
        *(f"--collect-submodules={package}" for package in _BY_NAME),
        *(
            f"--collect-all={package}"
            for package in ("tensorplan_resources", "onnxruntime.datasets", "memray", *optional)
        ),
        f"--add-data={ROOT / 'core/tensorplan/device/agent'}:tensorplan/device/agent",  # its source is sent over ssh
        *(f"--copy-metadata={package}" for package in ("tensorplan", "pyopencl")),
        *(f"--exclude-module={package}" for package in _UNUSED),
    ]


def main() -> None:
    PyInstaller.__main__.run(arguments())
    bundle = DIST / "tensorplan"
    # PoCL's driver, its entry for the loader and the library it needs lie in hidden folders that nothing imports.
    packages = Path(pyopencl.__file__).parents[1]
    for folder in ("pyopencl/.libs", "pocl_binary_distribution/.libs"):
        others = shutil.ignore_patterns("*oclgrind*")
        shutil.copytree(packages / folder, bundle / "_internal" / folder, dirs_exist_ok=True, ignore=others)
    for path in (
        ICON,
        ROOT / "LICENSE",
        *(HERE / name for name in ("install.sh", "tensorplan.desktop", "tensorplan-mime.xml")),
    ):
        shutil.copy(path, bundle)
    name = f"tensorplan-{version('tensorplan')}-linux-{platform.machine()}"
    print(shutil.make_archive(str(DIST / name), "gztar", DIST, bundle.name))


if __name__ == "__main__":
    main()
