"""Find the models in a C or C++ file: arrays of bytes or words, string literals, or a bare list of numbers.

The preprocessor is not run.
"""

import re
from collections.abc import Iterator
from functools import partial
from itertools import product
from typing import Literal

from tensorplan._support.errors import InputError
from tensorplan.formats.bundles.member import Member
from tensorplan.formats.model_format import suffix_by_mark

_COMMENT = rb"//[^\r\n]*|/\*.*?(?:\*/|\Z)|\\\r?\n"
_PASTED_SPACE = rb"\xc2\xa0|\xe2\x80[\x80-\x8b\xaf]|\xef\xbb\xbf|\xa0"  # from a web page, in UTF-8 or Latin-1
_STRING = rb'"(?:[^"\\\r\n]++|\\\r?.)*+"?'  # one that is left open ends with its line, so that no quote is tried twice
_CHARACTER = rb"'(?:[^'\\\r\n]|\\[^\r\n][0-9a-fA-F]{0,2})'"
_JOINED_STRINGS = rb"%b(?:(?:\s|%b|%b)*+%b)*+" % (_STRING, _COMMENT, _PASTED_SPACE, _STRING)
_NO_NUMBER = re.compile(b"|".join((_COMMENT, _PASTED_SPACE, _JOINED_STRINGS, _CHARACTER)), re.DOTALL)
_COMMENT_OR_STRING = re.compile(b"|".join((_COMMENT, _STRING)), re.DOTALL)
_ESCAPE = re.compile(rb"\\(x[0-9a-fA-F]{1,2}|[0-7]{1,3}|\r?\n|.)", re.DOTALL)
_ESCAPED = dict(zip(b"a b f n r t v".split(), b"\a \b \f \n \r \t \v".split(b" "), strict=True))

_BRACED_CAST = re.compile(rb"(?<=[\w>])(\s*+)\{(\s*+[-+]?\d\w*+\s*+)\}")
# A list without braces has its file to itself, but for the preprocessor's lines.
_FIRST_EIGHT = re.compile(rb"(\{|\A(?:\s*+#.*+)*+)(?=((?:[^,{};]*+,){8}))")
_NUMBER = re.compile(
    rb"\s*+(?:\([\w\s:]++\)\s*+|[a-z_][\w\s:<>]*+\(\s*+)?([+-]?)\s*+(0x[0-9a-f]++|0b[01]++|\d{1,20})[ul]*+\s*+\)?\s*+",
    re.IGNORECASE,
)
_NOT_THE_NAME = re.compile(rb"(?m:^[ \t]*#(?![ \t]*define).*)|\[\[.*?\]\]|\([^()]*\)")
_MARK = re.compile(rb"0x54,\s*+0x46,\s*+0x4c,\s*+0x33|0x45,\s*+0x54,\s*+0x31,\s*+0x32", re.IGNORECASE)  # TFL3, ET12
_DECLARATION_BYTES, _CHUNK_BYTES, _MARKED_BYTES = 2000, 1 << 20, 200
_BYTES_BEFORE_MARK = 4
_WIDTHS = {1: "a byte", 2: "a 16-bit word", 4: "a 32-bit word", 8: "a 64-bit word"}
_ORDERS: tuple[Literal["little", "big"], ...] = ("little", "big")


class _Elements(dict[bytes, bytes]):
    """The bytes that each element's text stands for. Millions of bytes have only some hundreds of spellings."""

    def __init__(self, width: int, order: Literal["little", "big"]) -> None:
        self.width, self._order = width, order

    def __missing__(self, text: bytes) -> bytes:
        if match := _NUMBER.fullmatch(text):
            sign, digits = match.groups()
            value, count = int(sign + digits, 8 if re.fullmatch(rb"0[0-7]+", digits) else 0), 256**self.width
            if -count // 2 <= value < count:
                return self.setdefault(text, (value % count).to_bytes(self.width, self._order))
        raise ValueError(text)


def arrays_in(source: bytes) -> Iterator[Member]:
    code = _BRACED_CAST.sub(rb"\1(\2)", _NO_NUMBER.sub(_plain, source))
    found = sorted((*_lists_in(code), *_strings_in(source, code)), key=lambda placed: placed[0])
    return (member for _, member in found)


def why_no_array(source: bytes) -> str:
    if b"INCBIN" in source:
        return "it includes its model with INCBIN. Open the .tflite file that it names."
    if b"EON Compiler" in source or b"tensorData[]" in source:
        return (
            "this is code from Edge Impulse's EON Compiler, which keeps no model. Deploy with the TensorFlow Lite "
            "engine, or download the .tflite file from the project's dashboard."
        )
    if mark := _MARK.search(source):
        line = source.count(b"\n", 0, mark.start()) + 1
        return (
            f"line {line} has a model's mark, but not as bytes 4 to 7 of an array, so something before it is missing "
            "or too much. Write the array again with `xxd -i`."
        )
    return (
        "no array in it holds a .tflite or .pte model, whose bytes 4 to 7 spell TFL3 or ET12. If it only declares the "
        "array, open the file that lists the bytes."
    )


def _lists_in(code: bytes) -> Iterator[tuple[int, Member]]:
    """Only the right width and order of the elements make their first bytes a model's mark."""
    kinds = [_Elements(*kind) for kind in product(_WIDTHS, _ORDERS)]
    for opening in _FIRST_EIGHT.finditer(code):
        for elements in kinds:
            skipped = _BYTES_BEFORE_MARK // elements.width  # so that a slip among these is reported with its line
            try:
                rest = b"".join(elements[text] for text in opening[2].split(b",")[skipped:-1])
            except ValueError:
                continue
            if suffix := suffix_by_mark(bytes(skipped * elements.width) + rest):
                read = partial(_listed, code, opening.end(), elements, is_braced=opening[1] == b"{")
                yield opening.start(), Member(_name(code, opening.start()), suffix, read)
                break


def _strings_in(source: bytes, code: bytes) -> Iterator[tuple[int, Member]]:
    """In `code`, a quote stands for each such string."""
    strings = (match[0] for match in _NO_NUMBER.finditer(source) if _suffix_of_string(match[0]))
    for quote, text in zip(re.finditer(b'"', code), strings, strict=False):
        yield quote.start(), Member(_name(code, quote.start()), _suffix_of_string(text) or "", partial(_spelled, text))


def _suffix_of_string(text: bytes) -> str | None:
    """A model starts with an offset, which no text does."""
    start = _spelled(text[:_MARKED_BYTES]) if text.startswith(b'"') else b""
    return suffix_by_mark(start) if start[3:4] == b"\0" else None


def _spelled(strings: bytes) -> bytes:
    literals = (text for text in _COMMENT_OR_STRING.findall(strings) if text.startswith(b'"'))
    return b"".join(_ESCAPE.sub(_unescaped, text[1:-1]) for text in literals)


def _unescaped(escape: re.Match[bytes]) -> bytes:
    text = escape[1]
    if text[1:] and text.startswith(b"x"):
        return bytes([int(text[1:], 16)])
    if text[0] in b"01234567":
        return bytes([int(text, 8) % 256])
    return b"" if text.endswith(b"\n") else _ESCAPED.get(text, text)


def _plain(match: re.Match[bytes]) -> bytes:
    """Turn a character into its number, and blank out comments and strings. Line numbers stay as they are."""
    text = match[0]
    if text.startswith(b"'"):
        return b"%d" % _ESCAPE.sub(_unescaped, text[1:-1])[0]
    return (b'"' if _suffix_of_string(text) else b"") + (b"\n" * text.count(b"\n") or b" ")


def _name(code: bytes, start: int) -> str:
    """Return the name before the array's brackets or, for std::array, before its brace."""
    declaration = re.split(rb"[;}]", code[max(start - _DECLARATION_BYTES, 0) : start])[-1]
    removed = 1
    while removed:  # attributes nest
        declaration, removed = _NOT_THE_NAME.subn(b" ", declaration)
    names = re.findall(rb"(\w+)\s*\[", declaration) or re.findall(rb"\w+", declaration) or [b"model"]
    return bytes(names[-1]).decode()


def _listed(code: bytes, start: int, known: _Elements, *, is_braced: bool) -> bytes:
    if (end := code.find(b"}", start)) < 0 and is_braced:
        raise InputError("the array has no closing brace, so the file is cut short. Copy or download it again.")
    numbers = code[start:] if end < 0 else code[start:end]
    end = start + len(numbers.partition(b"#endif" if not is_braced else b"}")[0].rstrip().removesuffix(b","))
    parts = []
    while start < end:
        stop = comma if (comma := code.find(b",", start + _CHUNK_BYTES, end)) >= 0 else end
        elements = code[start:stop].split(b",")
        try:
            parts.append(b"".join(map(known.__getitem__, elements)))
        except ValueError:
            raise _bad_element(code, start, elements, known) from None
        if known.width > 1:  # words seldom recur, and would fill the memory
            known.clear()
        start = stop + 1
    return b"".join(parts)


def _bad_element(code: bytes, start: int, elements: list[bytes], known: _Elements) -> InputError:
    index, text = next((index, each) for index, each in enumerate(elements) if each not in known)
    position = start + index + sum(map(len, elements[:index])) + len(text) - len(text.lstrip())
    line, shown = code.count(b"\n", 0, position) + 1, " ".join(text.decode(errors="replace").split())[:40]
    return InputError(f"line {line}: {shown!r} is not {_WIDTHS[known.width]}. Write the array again with `xxd -i`.")
