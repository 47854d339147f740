"""The pages' addresses, relative to the first page."""

from urllib.parse import quote, urlencode


def with_query(path: str, /, **choices: object) -> str:
    given = {name: value for name, value in choices.items() if value is not None}
    return f"{path}?{urlencode(given)}" if given else path


def job(name: str, **choices: object) -> str:
    """A slash stays one, as proxies decode `%2F`. An id that a browser would tidy up as a path goes in the query."""
    if {"", ".", ".."} & set(name.split("/")):
        return with_query("jobs", job=name, **choices)
    return with_query(f"jobs/{quote(name)}", **choices)


def incident(name: str) -> str:
    return f"incidents/{quote(name, safe='')}"


def part(kind: str, name: str) -> str:
    """Names of parts often hold slashes, so only a node's is in the path."""
    return f"nodes/{quote(name, safe='')}" if kind == "node" else with_query("parts", kind=kind, name=name)


def of(kind: str, name: str, cluster: str | None = None) -> str:
    """The page of a job, an incident or a part."""
    return job(name, cluster=cluster) if kind == "job" else incident(name) if kind == "incident" else part(kind, name)
