import gc
import os
import shutil
import tempfile

import pytest
from hypothesis import HealthCheck, settings

import sshd
import tensorplan as tp
from micro_models import Net
from shared_data import SHARED
from tensorplan.runtimes.executorch import Executorch
from tensorplan.runtimes.runtime import Litert, Onnxruntime, Runtime
from tensorplan_app.common.qt_support import missing_libraries
from toy_target import ToyTarget

# Kernels are tested with bounds checks on. numba's cache ignores that setting, so it gets a folder of its own.
# Parallel workers inherit it, and a developer can name one to keep.
_OWNS_CACHE = "TENSORPLAN_TEST_CACHE" not in os.environ
if _OWNS_CACHE:
    os.environ["TENSORPLAN_TEST_CACHE"] = tempfile.mkdtemp(prefix="tensorplan-kernels-")
_KERNEL_CACHE = os.environ["TENSORPLAN_TEST_CACHE"]
os.environ.update(NUMBA_BOUNDSCHECK="1", NUMBA_CACHE_DIR=_KERNEL_CACHE, QT_QPA_PLATFORM="offscreen")
os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # some tests import onnxruntime themselves
# Child processes overwrite memory as they free it, so that native code which still reads it goes wrong at once.
os.environ["MALLOC_PERTURB_"] = "165"
gc.set_threshold(100_000)  # as the command does; collections otherwise take much of the time

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=[HealthCheck.too_slow]
)
settings.load_profile("seeded")

_NO_QT = missing_libraries()
pytest_plugins = [] if _NO_QT else ["pytestqt.plugin"]
collect_ignore = ["app/gui"] if _NO_QT else []


def pytest_configure(config):
    if os.environ.get("CI") and (_NO_QT or not SHARED.is_dir()):
        raise pytest.UsageError(f"CI runs every test. {_NO_QT or f'{SHARED} is missing.'}")


def pytest_runtest_setup(item):
    if item.get_closest_marker("shared") and not SHARED.is_dir():
        pytest.skip("needs the public models and golden files in ../shared")


def pytest_terminal_summary(terminalreporter):
    if _NO_QT:
        terminalreporter.write_line(f"The window's tests were left out. {_NO_QT}", yellow=True)


def pytest_unconfigure(config):
    if _OWNS_CACHE:
        shutil.rmtree(_KERNEL_CACHE, ignore_errors=True)


@pytest.fixture
def write(tmp_path):
    """Put text in a file, byte for byte."""

    def write_file(text, name="records.csv"):
        path = tmp_path / name
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return path

    return write_file


@pytest.fixture
def toy_model(monkeypatch, tmp_path):
    """Registers the toy target, and gives a model with an input of 64 bytes and an output of 32."""
    monkeypatch.setitem(tp.TARGETS, "toy", ToyTarget())
    net = Net()
    x = net.value([1, 4, 2, 2], "x")
    return net.save(tmp_path / "model.tflite", [x], [net.windowed("CONV_2D", x, depth=1)])


@pytest.fixture(scope="module")  # other modules test that no child process is left
def litert():
    with Litert() as runtime:
        yield runtime


@pytest.fixture
def one_litert(litert, monkeypatch):
    """Lets all runs share one child process, since starting it takes longer than most models do."""
    monkeypatch.setattr(Litert, "run", lambda _self, *arguments: Runtime.run(litert, *arguments))
    monkeypatch.setattr(Litert, "start", lambda _self: Runtime.start(litert))


@pytest.fixture(scope="module")
def onnxruntime_child():
    with Onnxruntime() as runtime:
        yield runtime.start()


@pytest.fixture
def one_onnxruntime(onnxruntime_child, monkeypatch):
    monkeypatch.setattr(Onnxruntime, "start", lambda _self: onnxruntime_child)


@pytest.fixture
def without_executorch(monkeypatch):
    monkeypatch.setattr(Executorch, "is_installed", staticmethod(lambda: False))


@pytest.fixture
def board(tmp_path_factory, monkeypatch):
    """Another machine, at ssh://board."""
    with sshd.running(tmp_path_factory.mktemp("sshd")) as server:
        server.set_python(server.python)
        monkeypatch.setenv("PATH", server.path, prepend=":")
        yield server


@pytest.fixture(autouse=True)
def own_settings(tmp_path, monkeypatch):
    """No test sees or changes the user's profiles and settings."""
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "config"))
