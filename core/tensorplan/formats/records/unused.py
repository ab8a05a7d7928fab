"""Name the columns and keys that were not read. Any of them, such as a type or a count, may bear on a size."""

import re
from collections.abc import Iterable, Iterator

from tensorplan.problem.notices import Notice, Topic

# Remarks, and what MiniMalloc, omnimalloc and XLA write beside the sizes and lifetimes.
_HARMLESS = re.compile(r"|(note|comment|remark|description)s?|name|hint|kind|num_uses|use_names")


def plain_title(title: str) -> str:
    return re.sub(r"[\s-]+", "_", title.lstrip("# \t").strip().lower())


def unused_notices(noun: str, titles: Iterable[str]) -> Iterator[Notice]:
    names = [repr(title.strip()[:60]) for title in dict.fromkeys(titles) if not _HARMLESS.fullmatch(plain_title(title))]
    if names:
        subject = f"The {noun} {names[0]} is" if len(names) == 1 else f"The {noun}s {', '.join(names)} are"
        yield Notice(f"{subject} not used. Sizes and lifetimes come from the others alone.", topic=Topic.IGNORED)
