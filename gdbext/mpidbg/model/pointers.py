"""What an overwritten pointer says about its overwriter."""

from __future__ import annotations

_SHORTEST_TEXT = 4


def pointer_as_text(value: int) -> str | None:
    """The text that these bytes spell, if they are text: 0x2f305f35 is "5_0/"."""
    text = (value % 2**64).to_bytes(8, "little").rstrip(b"\0").decode("latin-1")
    return text if len(text) >= _SHORTEST_TEXT and text.isascii() and text.isprintable() else None
