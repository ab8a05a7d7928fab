"""How results show themselves, at a prompt and in a notebook.

The words and pictures are the command line's, so that there is one set of them. They lie in the application's package,
which is installed with this one. That module needs no Qt, and is imported by its name when a result is first shown.
"""

from pkgutil import resolve_name
from typing import Any


def present(function: str, *arguments: object) -> Any:
    return resolve_name(f"tensorplan_app.notebook:{function}")(*arguments)


class Presentable:
    def to_dict(self) -> dict[str, Any]:
        """Return what the command line prints with --json."""
        return dict(present("to_dict", self))

    def tables(self) -> dict[str, dict[str, list[Any]]]:
        """Return each of its tables by name, as columns that `pandas.DataFrame` takes."""
        return dict(present("tables", self))

    def __repr__(self) -> str:
        return f"<{type(self).__name__}: {' '.join(present('headline', self).split())}>"

    def _repr_html_(self) -> str:
        return str(present("html", self))
