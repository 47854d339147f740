"""Refuses an inventory that holds a secret, and keeps secrets out of messages and recordings."""

import re
from typing import Any

from stallscope_collector.errors import UserError

_SECRET_KEY = re.compile(r"user(name)?|pass(word|wd)?|community|token|secret|(api|auth|privacy)[-_]?key", re.IGNORECASE)
_SECRET_IN_URL = re.compile(rf"@|[?&;][\w-]*(?:{_SECRET_KEY.pattern})=", re.IGNORECASE)
_NAMING_KEYS = ("name", "address", "host", "protocol")


def refuse_secrets(value: object, place: str, key: str = "") -> None:
    """Comes before all other checks, because their messages quote what they refuse."""
    advice = "secrets belong in a file of their own, named by `credentials`"
    if _SECRET_KEY.fullmatch(key):
        raise UserError(f"{place}: {advice}")
    if isinstance(value, dict) and key.lower() != "where":  # Its keys are an exporter's labels.
        for name, each in value.items():
            refuse_secrets(each, f"{place}: {name}", name)
    elif isinstance(value, list):
        for number, each in enumerate(value, start=1):
            refuse_secrets(each, f"{place} {number}", key)
    elif isinstance(value, str) and key.lower() in _NAMING_KEYS and _SECRET_IN_URL.search(value):
        raise UserError(f"{place} holds a login: {advice}")


def for_recording(value: Any) -> Any:
    """A replay opens no `credentials`, and the secret itself may stand there in place of a file's name."""
    if isinstance(value, dict):
        return {key: "redacted" if key.lower() == "credentials" else for_recording(each) for key, each in value.items()}
    return [for_recording(each) for each in value] if isinstance(value, list) else value
