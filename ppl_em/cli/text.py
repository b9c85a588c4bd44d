"""JSON as the commands print it."""

import json
from typing import Any


def json_text(content: dict[str, Any]) -> str:
    return json.dumps(content, indent=1, allow_nan=False)


def print_json(content: dict[str, Any]) -> None:
    print(json_text(content))
