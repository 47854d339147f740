"""The runbooks in `alerts/runbooks/`: one for each cause, and one for each rule."""

import sys
from pathlib import Path

FOLDERS = (Path(__file__).parents[4] / "alerts/runbooks", Path(sys.prefix) / "share/stallscope/alerts/runbooks")
"""In a checkout, and where the wheel puts them."""


def text(name: str) -> str | None:
    """Its Markdown. Any name is safe to ask for."""
    found = (path for folder in FOLDERS for path in folder.glob("*.md") if path.stem == name)
    return next((path.read_text(encoding="utf-8") for path in found), None)
