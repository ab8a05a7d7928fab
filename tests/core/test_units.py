import pytest

import tensorplan as tp


@pytest.mark.parametrize(
    ("count", "text"),
    [(0, "0 B"), (1023, "1023 B"), (1536, "1.50 KiB"), (55296, "54.0 KiB"), (497261190115, "463 GiB")],
)
def test_format(count, text):
    assert tp.format_bytes(count) == text


@pytest.mark.parametrize(
    ("text", "count"), [("4096", 4096), ("256KiB", 262144), ("256k", 262144), (" 1.5 MB", 1500000), ("2gib", 2**31)]
)
def test_parse(text, count):
    assert tp.parse_bytes(text) == count


@pytest.mark.parametrize("text", ["", "-1", "1,024", "12 apples", "KiB"])
def test_parse_refuses(text):
    with pytest.raises(tp.InputError, match="256KiB"):
        tp.parse_bytes(text)
