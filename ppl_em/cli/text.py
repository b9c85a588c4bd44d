"""Plain output: users' text on a terminal, and JSON."""

import json
import unicodedata
from typing import Any


def printable(text: str) -> str:
    """Text with its control characters spelled out, so that they cannot steer the terminal."""
    hidden = ("Cc", "Cs")
    return "".join(ascii(c)[1:-1] if unicodedata.category(c) in hidden else c for c in text)


def json_text(content: dict[str, Any]) -> str:
    return json.dumps(content, indent=1, allow_nan=False)


def print_json(content: dict[str, Any]) -> None:
    print(json_text(content))
