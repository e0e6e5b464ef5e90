r"""Netica's strings. `\XX` is a byte, and text that is not ASCII is UTF-16 behind its byte order mark."""

import re
from codecs import BOM_UTF16_LE

from bnspec.formats import blocks, writing

_MARK = r'"\FF\FE'
_ESCAPE = re.compile(rb"\\([0-9A-Fa-f]{2}|\n\t*|.)")
_BYTES = {b"n": b"\n", b"r": b"\r", b"t": b"\t", b"\n": b""}
_PLAIN = frozenset(range(32, 127)) - {*b'"\\'}


def unquoted(text: str) -> str:
    if text[: len(_MARK)].upper() != _MARK:
        return blocks.unquoted(text)
    return _ESCAPE.sub(_byte, text[1:-1].encode()).decode("utf-16", "replace")


def _byte(match: re.Match[bytes]) -> bytes:
    code = match[1]
    return bytes.fromhex(code.decode()) if code.isalnum() and len(code) == 2 else _BYTES.get(code[:1], code)


def quoted(text: str) -> str:
    if text.isascii():
        return writing.quoted(text)
    raw = BOM_UTF16_LE + text.encode("utf-16-le")
    return '"' + "".join(chr(byte) if byte in _PLAIN else f"\\{byte:02X}" for byte in raw) + '"'
