"""Weights in files of their own. A rewritten model names the same files, so those must lie beside it too."""

import filecmp
import shutil
from collections.abc import Iterator
from pathlib import Path

from tensorplan._support.errors import ExportError
from tensorplan._support.files import replacing_bytes
from tensorplan.graph.model import Model


def copies_needed(model: Model, path: Path) -> dict[Path, Path]:
    """Return where each file must be copied to, if the model is written to `path`. None is ever written over."""
    copies = {}
    for source in filter(Path.is_file, model.graph.data_files):
        name = source.relative_to(model.path.parent) if source.is_relative_to(model.path.parent) else source
        if name.is_absolute() or ".." in name.parts:
            raise ExportError(
                f"{path}: the model's weights, {source}, lie outside its folder. Save it again beside them."
            )
        copy = path.parent / name
        if copy == path or (
            copy.exists() and not copy.samefile(source) and not filecmp.cmp(source, copy, shallow=False)
        ):
            raise ExportError(
                f"{path}: its weights would replace {copy}, which is another file. Choose another folder."
            )
        if not copy.exists():
            copies[source] = copy
    return copies


def copy_data_files(model: Model, path: Path) -> Iterator[str]:
    """Yield what the user should know."""
    for source, copy in copies_needed(model, path).items():
        with source.open("rb") as old, replacing_bytes(copy, make_folder=True) as new:
            shutil.copyfileobj(old, new)
    if files := model.graph.data_files:
        others = f" and {len(files) - 1:,} more files" if files[1:] else ""
        yield f"Its weights are the original's, in {files[0].name}{others}, which must ship beside it."
