"""Users' text on its way to a terminal, which would obey any control character in it."""

import re

# C0 and C1 controls, line and paragraph separators, the marks that reorder text, and bytes that were not text.
_CONTROLS = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: object, keep: str = "") -> str:
    r"""The text with each control character written out, except those in `keep`. A tab or line break is a space.

    >>> print(printable("\x1b[31mred\tcell"))
    \x1b[31mred cell
    """

    def shown(match: re.Match[str]) -> str:
        character = match[0]
        if character in keep:
            return character
        return " " if character in "\t\n\r" else character.encode("unicode_escape").decode()

    return _CONTROLS.sub(shown, str(text))


def printable_json(text: str) -> str:
    """JSON of the same value. `json.dumps` itself escapes only the C0 controls."""
    return _CONTROLS.sub(lambda match: match[0] if match[0] == "\n" else f"\\u{ord(match[0]):04x}", text)
