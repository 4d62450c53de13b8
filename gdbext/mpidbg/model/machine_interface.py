"""What commands/editor.py and interactive/editor_stream.py share of gdb's machine interface."""

from __future__ import annotations

import re

# Lines around the stops that an editor is not to see. END is followed by the outcome, which is
# `done`, `error` or `running`, and by the record that stands for those stops, if there is one.
BEGIN, END = b"mpidbg-begin", b"mpidbg-end "

_ESCAPES = {b'"': b'\\"', b"\\": b"\\\\", b"\n": b"\\n", b"\t": b"\\t"}

RECORD = re.compile(rb"\d*[\^*+=][\w-]+(,|$)|[~@&]\"|\(gdb\) ?$")
_ESCAPE = re.compile(rb"\\([0-3][0-7]{2}|.)")
_CONTROLS = dict(zip(b"abefnrtv", b"\a\b\x1b\f\n\r\t\v"))


def quoted(text: bytes) -> bytes:
    escaped = re.sub(rb'[^ -~]|["\\]', lambda m: _ESCAPES.get(m[0], b"\\%03o" % m[0][0]), text)
    return b'"' + escaped + b'"'


def unquoted(string: bytes) -> bytes:
    def meaning(escape: re.Match[bytes]) -> bytes:
        code = escape[1]
        return bytes([int(code, 8) if code[1:] else _CONTROLS.get(code[0], code[0])])

    return _ESCAPE.sub(meaning, string[1:-1])
