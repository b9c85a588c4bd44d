"""Users' text on a terminal."""

import unicodedata


def printable(text: str) -> str:
    """Text with its control characters spelled out, so that they cannot steer the terminal."""
    hidden = ("Cc", "Cs")
    return "".join(ascii(c)[1:-1] if unicodedata.category(c) in hidden else c for c in text)
