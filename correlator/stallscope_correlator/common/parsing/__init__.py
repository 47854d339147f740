"""Tables, numbers and times as people and spreadsheets write them. A cell that cannot be read raises `ValueError`."""


def shown(cell: str) -> str:
    """A cell as a message quotes it."""
    return repr(cell if len(cell) <= 40 else cell[:40] + "...")
