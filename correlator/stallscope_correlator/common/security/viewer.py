"""Which jobs a person may see."""

from typing import NamedTuple

from stallscope_correlator.common.security.user import User


class Viewer(NamedTuple):
    """Without an `owner`, every job."""

    owner: str | None = None
    teams: tuple[str, ...] = ()

    @property
    def sees_all(self) -> bool:
        return self.owner is None

    def may_see(self, owner: str | None, team: str | None) -> bool:
        return self.sees_all or owner == self.owner or team in self.teams

    @property
    def parameters(self) -> dict[str, object]:
        """Those of `MAY_SEE`."""
        return {"viewer": self.owner, "viewer_teams": list(self.teams)}


def viewer_of(user: User | None) -> Viewer:
    if user is None or user.role != "owner":
        return OPERATOR
    return Viewer(user.name, tuple(team.strip() for team in user.teams.split(",") if team.strip()))


OPERATOR = Viewer()
MAY_SEE = "($viewer IS NULL OR owner = $viewer OR list_contains($viewer_teams::VARCHAR[], team))"
"""The same as `Viewer.may_see`, as a condition on `jobs`."""
