"""Parses the output of `amd-smi`, and of the older `rocm-smi`. Its format changes with every release."""

import json
import re
from contextlib import suppress
from typing import Any

from stallscope_collector.sources.gpu.amd_page import unsupported

_JSON_START = re.compile(r"^[\[{]", re.MULTILINE)
_NUMBER = re.compile(r"\(?(\d{1,20}(?:\.\d{1,9})?) ?[a-z%°]{0,3}\)?", re.IGNORECASE | re.ASCII)


def entries(output: str) -> list[dict[str, Any]]:
    """One for each GPU or partition, from JSON or from the plain text."""
    for start in list(_JSON_START.finditer(output))[:3]:  # A warning may come first.
        with suppress(ValueError, RecursionError):
            parsed = json.JSONDecoder().raw_decode(output, start.start())[0]
            if isinstance(parsed, dict):  # rocm-smi keys its entries by card.
                parsed = parsed.get("gpu_data") or ([parsed] if "gpu" in parsed else list(parsed.values()))
            return [each for each in parsed if isinstance(each, dict)] if isinstance(parsed, list) else []
    return _from_text(output)


def _from_text(output: str) -> list[dict[str, Any]]:
    found: list[dict[str, Any]] = []
    section: dict[str, Any] = {}
    for line in output.split("\n"):
        key, _, value = (part.strip() for part in line.partition(":"))
        if line.startswith("GPU"):
            found.append({"gpu": value})
            section = {}
        elif value:
            section[key.lower()] = value
        elif key and found:
            section = found[-1][key.lower()] = {}
    return found


class SmiEntry:
    def __init__(self, fields: dict[str, Any]) -> None:
        self._fields = {key.lower(): value for key, value in fields.items()}
        self.damaged = 0

    def text(self, path: str) -> str | None:
        leaf = self._leaf(path)
        return None if leaf is None else str(leaf)

    def number(self, path: str) -> int | None:
        if (text := self.text(path)) is None:
            return None
        if not (match := _NUMBER.fullmatch(text)):
            self.damaged += 1
            return None
        return None if unsupported(value := float(match[1])) else round(value)

    def _leaf(self, path: str) -> Any:
        """A leaf is a value with a unit, a bare one or `N/A`, and so may any section on the way be."""
        found: Any = self._fields
        for key in path.split("/"):
            found = found.get(key) if isinstance(found, dict) else None
        found = found.get("value") if isinstance(found, dict) else found
        return None if found in ("N/A", "") else found
