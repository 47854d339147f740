"""Which roles may use which route. A route that is not named here is closed to the owners of jobs."""

from stallscope_collector import wire
from stallscope_correlator.common.security.user import READING, RESPONDING, ROLES, Role

AUDIT_PATH = "/v1/audit"
_ROLES_BY_PATH: dict[str, tuple[Role, ...]] = {
    wire.BATCHES_PATH: ("writer",),
    wire.CLOCK_PATH: ROLES,
    AUDIT_PATH: ("admin",),
    "/v1/health/{node}": ("writer", *READING),
}
_FILTERED_FOR_OWNERS = {
    "/",
    "/search",
    "/jobs",
    "/jobs/{job}",
    "/incidents",
    "/incidents/{id}",
    "/runbooks/{name}",
    "/reports/{name}",
}
"""Each of these, and its JSON, shows an owner only their own and their teams' jobs."""
_RESPONSES = {"/incidents/{id}/notes", "/silences"}


def roles_for(method: str, path: str) -> tuple[Role, ...]:
    """`path` is the route's canonical form. It is empty where there is no route, which anyone may be told."""
    if path in _ROLES_BY_PATH:
        return _ROLES_BY_PATH[path]
    if method in ("GET", "HEAD"):
        return (*READING, "owner") if not path or path.removeprefix("/v1") in _FILTERED_FOR_OWNERS else READING
    return RESPONDING if path.removeprefix("/v1") in _RESPONSES else ("admin",)
