"""Finds a table's columns by their headings, whatever their case, blanks and punctuation."""

import re
import unicodedata
from collections.abc import Mapping, Sequence

_REMARK = re.compile(r"\([^()]*\)|\[[^\[\]]*\]")


def plain(name: str) -> str:
    """`Job ID`, `job_id` and `JobID` are one name."""
    return re.sub(r"[\W_]+", "", unicodedata.normalize("NFKC", name).casefold())


class ColumnNames:
    def __init__(self, names: Mapping[str, str], chosen: Mapping[str, str] | None = None) -> None:
        """`names` gives each role's usual headings, the best first. `chosen` gives the user's own, which overrule."""
        self.chosen = dict(chosen or {})
        self._names = {role: written.split() for role, written in names.items()}
        taken = {plain(heading) for heading in self.chosen.values()}
        for role, usual in self._names.items():
            own = self.chosen.get(role)
            self._names[role] = [plain(own)] if own else [name for name in usual if name not in taken]
        self._known = {name for usual in self._names.values() for name in usual}

    def find(self, headings: Sequence[str]) -> dict[str, int]:
        """The position of each role's column. A remark in brackets, such as a unit, may follow a heading."""
        places: dict[str, int] = {}
        for place, heading in enumerate(headings):
            places.setdefault(plain(heading), place)
        for place, heading in enumerate(headings):
            if plain(heading) not in self._known:  # `GPUs (per node)` is not `GPUs`.
                places.setdefault(plain(_REMARK.sub("", unicodedata.normalize("NFKC", heading))), place)
        found = {role: [places[name] for name in names if name in places] for role, names in self._names.items()}
        return {role: candidates[0] for role, candidates in found.items() if candidates}
