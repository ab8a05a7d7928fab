"""Files that hold models: C source, zips and .litertlm. Nothing is unpacked to disk."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path, PurePosixPath

from tensorplan._support.errors import InputError
from tensorplan.formats.bundles.litertlm import LITERTLM_MARK, sections_in
from tensorplan.formats.bundles.member import C_SUFFIXES, Member
from tensorplan.formats.bundles.zips import ZIP_SUFFIXES, Expansion, members_in
from tensorplan.formats.screening import MAX_UNPACKED_BYTES, is_tflite, require_size
from tensorplan.graph.model import Content, as_bytes, buffer_of

BUNDLE_SUFFIXES = (*C_SUFFIXES, *ZIP_SUFFIXES, ".litertlm")

_MOST_NAMED = 20


class MemberError(InputError):
    """A bundle or a C file cannot be planned until `member` names one of its models."""

    def __init__(self, message: str, members: Sequence[str]) -> None:
        super().__init__(message, members)
        self.message = message  # names no flag, so that a front end can offer the choice in its own way
        self.members = tuple(members)

    def __str__(self) -> str:
        names = ", ".join(map(repr, self.members[:_MOST_NAMED])) + (", ..." if self.members[_MOST_NAMED:] else "")
        return f"{self.message} Choose one (--member): {names}."


def models_in(content: Content, suffix: str) -> dict[str, Member]:
    """Return a file's models by name. A name that recurs gets a number."""
    from tensorplan.formats.bundles.c_source import why_no_array

    models, seen = {}, Counter[str]()
    for member in _members(content, suffix, Expansion()):
        seen[member.name] += 1
        models[member.name if seen[member.name] == 1 else f"{member.name}#{seen[member.name]}"] = member
    if not models and suffix in C_SUFFIXES:
        raise InputError(why_no_array(as_bytes(content)))
    if not models:
        raise InputError(
            "it holds no .tflite, .onnx or .pte model. Unpack it, and open the file that you want planned."
        )
    return models


def choose(path: Path, names: Sequence[str], wanted: str | None) -> str:
    """Return the only name, or the wanted one. That may lack its folders and its suffix if no other name matches."""
    if wanted is None and len(names) > 1:
        raise MemberError(f"{path}: it holds {len(names):,} models.", names)
    if wanted is None or wanted in names:
        return wanted or names[0]
    tests: tuple[Callable[[str], bool], ...] = (
        lambda name: f"/{name}".endswith(f"/{wanted}"),
        lambda name: wanted in (PurePosixPath(name).stem, *PurePosixPath(name).parts),
    )
    matches = next(filter(None, (list(filter(test, names)) for test in tests)), [])
    if len(matches) != 1:
        raise MemberError(f"{path}: {len(matches) or 'none'} of its models go by the name {wanted!r}.", names)
    return matches[0]


def _members(content: Content, suffix: str, expansion: Expansion) -> Iterator[Member]:
    from tensorplan.formats.bundles.c_source import arrays_in  # its patterns take a while to compile

    start = bytes(buffer_of(content)[:8])
    if is_tflite(start):  # MediaPipe's .task files for the web are bare models
        yield Member("model", ".tflite", lambda: content)
    elif start == LITERTLM_MARK or suffix == ".litertlm":
        yield from sections_in(content)
    elif suffix in C_SUFFIXES:
        require_size(len(content), MAX_UNPACKED_BYTES)
        yield from arrays_in(as_bytes(content))
    else:
        yield from members_in(content, expansion, _members)
