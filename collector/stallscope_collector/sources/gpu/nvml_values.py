"""Takes typed values from NVML's answers. An error, or an answer of another shape, gives None."""

import math
from collections.abc import Iterable
from typing import Any

import pynvml

from stallscope_collector.machine import Answers, error_code

_ERROR_NAMES: dict[int | None, str] = {
    code: name for name, code in vars(pynvml).items() if name.startswith("NVML_ERROR_")
}


def describe_error(code: int | None) -> str:
    return _ERROR_NAMES.get(code, f"NVML error {code}")


class NvmlValues:
    def __init__(self, answers: Answers) -> None:
        self.answers = answers

    def error(self, name: str) -> int | None:
        return error_code(self.answers.get(name))

    def errors(self) -> list[int | None]:
        return [answer.get("error") for answer in self.answers.values() if isinstance(answer, dict)]

    def number(self, name: str, part: str | int | None = None, *, times: float = 1) -> int | None:
        value = self._part(name, part)
        return round(value * times) if isinstance(value, (int, float)) and math.isfinite(value) else None

    def text(self, name: str, part: str | None = None) -> str | None:
        value = self._part(name, part)
        return value if isinstance(value, str) and value else None

    def hexadecimal(self, name: str, part: str) -> str | None:
        """An array of bytes."""
        value = self._part(name, part)
        is_bytes = isinstance(value, list) and all(isinstance(each, int) and 0 <= each < 256 for each in value)
        return bytes(value).hex() if is_bytes else None

    def total(self, names: Iterable[str]) -> int | None:
        """The sum of those that the GPU supports, if any."""
        numbers = [number for name in names if (number := self.number(name)) is not None]
        return sum(numbers) if numbers else None

    def _part(self, name: str, part: str | int | None) -> Any:
        try:
            return self.answers[name] if part is None else self.answers[name][part]
        except (LookupError, TypeError):
            return None
