"""Parses tables, numbers and times as people and spreadsheets write them. A bad cell raises `ValueError`."""


def shown(cell: str) -> str:
    """A cell as a message quotes it."""
    return repr(cell if len(cell) <= 40 else cell[:40] + "...")
