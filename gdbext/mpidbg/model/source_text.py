"""Takes the text of a statement apart."""

from __future__ import annotations


def bracketed(text: str) -> tuple[list[str], str]:
    """The items within the first parentheses, and what follows them."""
    items, depth, start = [], 0, text.find("(") + 1
    for at in range(start, len(text)):
        depth += (text[at] in "([{") - (text[at] in ")]}")
        if depth < 0 or (text[at] == "," and not depth):
            items.append(text[start:at])
            start = at + 1
        if depth < 0:
            break
    return items, text[start:].strip()
