"""The window's speed: start-up, frames, hovering, stalls and memory.

Usage: xvfb-run -s "-screen 0 1440x900x24" python benchmarks/window.py
"""

import compileall
import gc
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
import psutil
from ai_edge_litert import schema_py_generated as schema
from PySide6.QtCore import QEventLoop, QPointF, Qt, QTimer
from PySide6.QtWidgets import QApplication

import tensorplan_app
from graphs import write_graph
from tensorplan_app.common.settings import Settings
from tensorplan_app.gui.launch import make_window
from tensorplan_app.gui.state.job import wait_for_jobs
from tensorplan_app.gui.window import MainWindow
from tensorplan_app.pictures.geometry import TENSOR_COLOURS
from tensorplan_resources import EXAMPLES
from tflite_builder import ModelBuilder  # `graphs` has put its folder on the path

_TENSORS, _OPERATORS, _LAYERS = 100_000, 2000, 96
_FIRST_PAINT = """
import os
from tensorplan_app.gui.window import MainWindow
MainWindow.paintEvent = lambda *_: os._exit(0)
from tensorplan_app.__main__ import run
run()
"""
_PLAIN_PLOT = """
import os, PySide6, pyqtgraph
application = pyqtgraph.mkQApp()
pyqtgraph.PlotWidget.paintEvent = lambda *_: os._exit(0)
(plot := pyqtgraph.PlotWidget()).show()
application.exec()
"""


def seconds_of(work: Callable[[], object]) -> float:
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def start_up(script: str, folder: Path) -> float:
    """With an empty kernel cache, and a model to open."""
    command, environment = (
        [sys.executable, "-c", script, str(EXAMPLES[0])],
        os.environ | {"NUMBA_CACHE_DIR": str(folder)},
    )
    return statistics.median(seconds_of(lambda: subprocess.run(command, env=environment, check=True)) for _ in range(5))


def write_records(path: Path, count: int, seed: int = 0) -> Path:
    random = np.random.default_rng(seed)
    first = random.integers(0, count, count)
    rows = np.stack(
        [
            first,
            first + random.geometric(200 / count if count > 1000 else 0.1, count),
            random.integers(1, 4096, count) * 64,
        ],
        1,
    )
    np.savetxt(
        path, np.column_stack([np.arange(count), rows]), "tensor%d,%d,%d,%d", header="id,first,last,size", comments=""
    )
    return path


def longest_stall(window: MainWindow, start: Callable[[], object]) -> float:
    """The longest time between two ticks of a 1 ms timer, until the window is idle again."""
    ticks, loop, timer = [time.perf_counter()], QEventLoop(), QTimer(interval=1, timerType=Qt.TimerType.PreciseTimer)

    def tick() -> None:
        ticks.append(time.perf_counter())
        if not window.session.activities.progress:
            loop.quit()

    timer.timeout.connect(tick)
    start()
    timer.start()
    loop.exec()
    timer.stop()
    return float(np.diff(ticks).max())


def frames(move: Callable[[int], object], count: int = 40) -> list[float]:
    """Each move, until it is painted."""

    def frame(step: int) -> None:
        move(step)
        for _ in range(2):  # the scene posts its update first
            QApplication.processEvents()

    return [seconds_of(lambda step=step: frame(step)) for step in range(count)]  # type: ignore[misc]


def peer_frames(window: MainWindow) -> list[float]:
    """The same rectangles as pyqtgraph draws them best: a BarGraphItem for each colour, without outlines."""
    import pyqtgraph as pg

    shapes, plot = window.workspace.timeline.canvas.main.tensors.rectangles, pg.PlotWidget()
    assert shapes is not None
    for place, colour in enumerate(TENSOR_COLOURS):
        own = slice(place, None, len(TENSOR_COLOURS))
        edges = {"x0": shapes.left[own], "x1": shapes.right[own], "y0": shapes.bottom[own], "y1": shapes.top[own]}
        plot.addItem(pg.BarGraphItem(**edges, brush=colour, pen=pg.mkPen(None)))
    plot.resize(window.workspace.timeline.canvas.size())
    plot.show()
    times = frames(lambda step: plot.getViewBox().scaleBy((0.995, 0.995)), 12)[2:]
    plot.close()
    return times


def write_transformer(path: Path) -> Path:
    """Its tensors are named as litert-torch names them. Every layer reads the same weights, to keep the file small."""
    model, heads, tokens, width = ModelBuilder(), 6, 1500, 384
    weights = model.constant("weights", np.zeros((width, width), np.float32))
    flat, split, scores = (1, tokens, width), (heads, tokens, width // heads), (heads, tokens, tokens)

    def run(kind: str, module: str, inputs: list[int], shape: tuple[int, ...]) -> int:
        options = {
            "FULLY_CONNECTED": schema.FullyConnectedOptionsT(keepNumDims=True),
            "SOFTMAX": schema.SoftmaxOptionsT(1),
        }
        options["BATCH_MATMUL"] = schema.BatchMatMulOptionsT(adjY=shape == scores)
        constants = {"FULLY_CONNECTED": [weights], "RESHAPE": [model.constant("shape", np.array(shape, np.int32))]}
        output = model.tensor(f"models.bert.Encoder/{module};{len(model.graph.tensors)}", shape)
        model.operator(kind, [*inputs, *constants.get(kind, ())], [output], options.get(kind))
        return output

    state = source = model.tensor("tokens", flat)
    for number in range(_LAYERS):
        layer = f"models.bert.EncoderLayer_{number}"
        attention, dense = f"{layer}/models.bert.Attention_self_attn", "torch.nn.Linear"
        projections = (run("FULLY_CONNECTED", f"{attention}/{dense}_{name}_proj", [state], flat) for name in "qkv")
        queries, keys, values = (run("RESHAPE", attention, [projection], split) for projection in projections)
        shares = run("SOFTMAX", attention, [run("BATCH_MATMUL", attention, [queries, keys], scores)], scores)
        mixed = run("RESHAPE", attention, [run("BATCH_MATMUL", attention, [shares, values], split)], flat)
        state = run("ADD", layer, [state, run("FULLY_CONNECTED", f"{attention}/{dense}_out_proj", [mixed], flat)], flat)
        hidden = run("GELU", layer, [run("FULLY_CONNECTED", f"{layer}/{dense}_fc1", [state], flat)], flat)
        state = run("ADD", layer, [state, run("FULLY_CONNECTED", f"{layer}/{dense}_fc2", [hidden], flat)], flat)
    return model.save(path, [source], [state])


def spread(times: list[float]) -> str:
    return f"{statistics.median(times) * 1000:.0f} ms, at most {max(times) * 1000:.0f}"


def graph_measurements(window: MainWindow, what: str, path: Path, sought: str) -> Iterator[tuple[str, str, str]]:
    view, button, plot = window.workspace.graph, window.workspace.graph_button, window.workspace.timeline.canvas.main.vb
    button.setChecked(True)
    steps: dict[str, Callable[[], None]] = {
        "opening": partial(window.files.open, path),
        "unfolding": view.folds.unfold_all,
    }
    for work, start in steps.items():
        started = time.perf_counter()
        stall = longest_stall(window, start)
        yield f"Longest stall, {work} {what}", f"{stall * 1000:.0f} ms", f"of {time.perf_counter() - started:.2f} s"
    yield "Its graph's pan frame, to read", spread(frames(lambda _: view.pan(0, -1))), ""
    view.frame_all()
    yield "Its graph's zoom frame, all in view", spread(frames(lambda step: view.zoom(0.1 * (-1) ** step))), ""
    view.frame()
    yield "Its timeline's zoom frame", spread(frames(lambda _: plot.scaleBy((0.93, 0.99)))), ""
    yield (
        "Its search, a key until painted",
        spread(frames(lambda step: window.search.setText(sought[: step % len(sought) + 1]))),
        "",
    )
    yield "Its step to the next match", spread(frames(lambda _: window.search.step(1))), ""
    window.search.clear()
    longest_stall(window, lambda: None)
    button.setChecked(False)


def measurements(folder: Path) -> Iterator[tuple[str, str, str]]:
    ours, plain = start_up(_FIRST_PAINT, folder / "kernels"), start_up(_PLAIN_PLOT, folder)
    yield "Start to first paint", f"{ours:.2f} s", f"{ours / plain:.1f} times an empty pyqtgraph plot"
    window = make_window(Settings())
    window.show()
    session, canvas = window.session, window.workspace.timeline.canvas
    large = write_records(folder / "large.csv", _TENSORS)
    for what, start in {
        "opening a model": lambda: window.files.open(EXAMPLES[0]),
        f"opening and searching {_TENSORS:,} tensors": lambda: window.files.open(large),
        "verifying them": session.verify,
    }.items():
        yield f"Longest stall, {what}", f"{longest_stall(window, start) * 1000:.0f} ms", ""
    peer, view = statistics.median(peer_frames(window)), canvas.main.vb
    for what, move in {
        "Zoom frame, all in view": lambda step: view.scaleBy((0.995, 0.995)),
        "Pan frame, all in view": lambda step: view.translateBy(x=50 * (-1) ** step),
        "Zoom frame, down to single tensors": lambda step: view.scaleBy((0.9, 0.9)),
    }.items():
        times = frames(move)
        yield what, spread(times), f"{peer / statistics.median(times):.1f} times BarGraphItem's speed"
    canvas.frame_all()
    frames(lambda _: None, 2)
    times = frames(lambda step: canvas.hover(QPointF(150 + 7 * step, 250)))
    yield "Hover, until painted", f"{statistics.median(times) * 1000:.1f} ms, at most {max(times) * 1000:.1f}", ""
    times = frames(lambda step: window.search.setText("tensor123"[: step % 9 + 1]))
    yield "Search, a key until painted", spread(times), ""
    yield from graph_measurements(
        window, f"{_OPERATORS:,} operators", write_graph("residual", _OPERATORS, folder), "max_pool"
    )
    yield from graph_measurements(
        window, f"a transformer of {_LAYERS} layers", write_transformer(folder / "encoder.tflite"), "softmax"
    )
    sizes = []
    for number in range(60):
        path = write_records(folder / f"{number}.csv", 900, number) if number % 2 else EXAMPLES[number % 3 % 2]
        session.settings = Settings(time_limit=0.2)
        longest_stall(window, lambda path=path: window.files.open(path))  # type: ignore[misc]
        gc.collect()
        sizes.append(psutil.Process().memory_info().rss)
    yield (
        "Memory after 50 more files",
        f"{(sizes[-1] - sizes[9]) / 2**20:+.1f} MiB",
        f"{sizes[-1] / sizes[9]:.3f} times that before",
    )
    window.close()
    wait_for_jobs()


def main() -> None:
    for package in (Path(tensorplan_app.__file__).parents[2], Path(np.__file__).parents[1]):
        compileall.compile_dir(package, quiet=2)
    with tempfile.TemporaryDirectory() as folder:
        os.environ["XDG_CONFIG_HOME"] = folder
        QApplication([])
        print("| Work | Time | Ratio |\n|---|--:|---|")
        for cells in measurements(Path(folder)):
            print("|", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    main()
