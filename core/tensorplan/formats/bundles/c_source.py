"""Find the arrays of a C or C++ file that hold a .tflite model. The preprocessor is not run."""

import re
from collections.abc import Iterator
from functools import partial

from tensorplan._support.errors import InputError
from tensorplan.formats.bundles.member import Member
from tensorplan.formats.screening import is_tflite

C_SUFFIXES = (".h", ".hpp", ".c", ".cc", ".cpp")

_STRING = rb'"(?:[^"\\\r\n]++|\\\r?.)*+"?'  # one that is left open ends with its line, so that no quote is tried twice
_CHARACTER = rb"'(?:[^'\\\r\n]|\\[^\r\n][0-9a-fA-F]{0,2})'"
_COMMENT_OR_LITERAL = re.compile(rb"//[^\r\n]*|/\*.*?(?:\*/|\Z)|\\\r?\n|%b|%b" % (_STRING, _CHARACTER), re.DOTALL)
_FIRST_EIGHT = re.compile(rb"\{(?=((?:[^,{};]*+,){8}))")
_NUMBER = re.compile(rb"\s*+(?:\([\w\s]++\)\s*+)?([+-]?)\s*+(0x[0-9a-f]++|0b[01]++|\d{1,20})[ul]*+\s*+", re.IGNORECASE)
_NOT_THE_NAME = re.compile(rb"(?m:^[ \t]*#(?![ \t]*define).*)|\[\[.*?\]\]|\([^()]*\)")
_DECLARATION_BYTES = 2000
_CHUNK_BYTES = 1 << 20


class _Bytes(dict[bytes, int]):
    """The byte that each element's text stands for. Millions of elements have only some hundreds of spellings."""

    def __missing__(self, text: bytes) -> int:
        if match := _NUMBER.fullmatch(text):
            sign, digits = match.groups()
            value = int(sign + digits, 8 if re.fullmatch(rb"0[0-7]+", digits) else 0)
            if -128 <= value <= 255:
                return self.setdefault(text, value % 256)
        raise ValueError(text)


def arrays_in(source: bytes) -> Iterator[Member]:
    code = _COMMENT_OR_LITERAL.sub(_plain, source)
    values = _Bytes()
    for opening in _FIRST_EIGHT.finditer(code):
        try:
            start = bytes(values[number] for number in opening[1].split(b",")[:-1])
        except ValueError:
            continue
        if is_tflite(start):
            yield Member(_name(code, opening.start()), ".tflite", partial(_elements, code, opening.end()))


def why_no_array(source: bytes) -> str:
    if b"INCBIN" in source:
        return "it includes its model with INCBIN. Open the .tflite file that it names."
    if b"EON Compiler" in source or b"tensorData[]" in source:
        return (
            "this is code from Edge Impulse's EON Compiler, which keeps no model. Deploy with the TensorFlow Lite "
            "engine, or download the .tflite file from the project's dashboard."
        )
    return (
        "no array in it holds a .tflite model, whose bytes 4 to 7 spell TFL3. If it only declares the array, open the "
        "file that lists the bytes."
    )


def _plain(match: re.Match[bytes]) -> bytes:
    """Turn a character into its number, and blank out comments and strings. Line numbers stay as they are."""
    text = match[0]
    if text.startswith(b"'") and len(text) == 3:
        return b"%d" % text[1]
    if escape := text.startswith(b"'") and re.fullmatch(rb"'\\(?:x([0-9a-fA-F]+)|([0-7]+))'", text):
        return b"%d" % (int(escape[1], 16) if escape[1] else int(escape[2], 8))
    return text if text.startswith(b"'") else b"\n" * text.count(b"\n") or b" "


def _name(code: bytes, brace: int) -> str:
    """Return the name before the array's brackets or, for std::array, before its brace."""
    declaration = re.split(rb"[;}]", code[max(brace - _DECLARATION_BYTES, 0) : brace])[-1]
    removed = 1
    while removed:  # attributes nest
        declaration, removed = _NOT_THE_NAME.subn(b" ", declaration)
    names = re.findall(rb"(\w+)\s*\[", declaration) or re.findall(rb"\w+", declaration) or [b"model"]
    return bytes(names[-1]).decode()


def _elements(code: bytes, start: int) -> bytes:
    if (end := code.find(b"}", start)) < 0:
        raise InputError("the array has no closing brace, so the file is cut short. Copy or download it again.")
    end = start + len(code[start:end].rstrip().removesuffix(b","))
    values, parts = _Bytes(), []
    while start < end:
        stop = comma if (comma := code.find(b",", start + _CHUNK_BYTES, end)) >= 0 else end
        elements = code[start:stop].split(b",")
        try:
            parts.append(bytes(map(values.__getitem__, elements)))
        except ValueError:
            raise _bad_element(code, start, elements, values) from None
        start = stop + 1
    return b"".join(parts)


def _bad_element(code: bytes, start: int, elements: list[bytes], known: _Bytes) -> InputError:
    index, text = next((index, each) for index, each in enumerate(elements) if each not in known)
    position = start + index + sum(map(len, elements[:index])) + len(text) - len(text.lstrip())
    line, shown = code.count(b"\n", 0, position) + 1, " ".join(text.decode(errors="replace").split())[:40]
    return InputError(f"line {line}: {shown!r} is not a byte. Write the array again with `xxd -i`.")
