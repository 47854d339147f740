"""Groups the Python stacks of a job's ranks by where they are. The small group is the one that holds up the others."""

from collections import defaultdict
from pathlib import PurePosixPath
from typing import NamedTuple

from stallscope_collector import hostlist
from stallscope_correlator.analysis.culprits.rank_reports import Row

PREFIX = "Python stacks: "
"""It marks the line of evidence that quotes a user's code."""
COLLECTIVES = "torch.distributed."
MOST_GROUPS, MOST_RANKS, LONGEST_NAME = 4, 4, 60


class Group(NamedTuple):
    call: str
    line: str
    members: list[Row]

    @property
    def waits(self) -> bool:
        return self.call.startswith(COLLECTIVES)


def grouped(stacks: list[Row]) -> list[Group]:
    """The largest first."""
    members = defaultdict(list)
    for row in stacks:
        file = _shortened(PurePosixPath(row["file"] or "").name)
        line = f"{file}:{row['line']}" if file and row["line"] else file
        members[_shortened(row["call"] or row["function"] or "?"), line].append(row)
    groups = [Group(*place, rows) for place, rows in members.items()]
    return sorted(groups, key=lambda group: (-len(group.members), not group.waits, group.call, group.line))


def holding_up(groups: list[Group]) -> list[Row]:
    """A rank in a collective holds up nobody while another is outside one. Of two equal groups neither is named."""
    *others, smallest = [group for group in groups if not group.waits] or groups
    size, everyone = len(smallest.members), sum(len(group.members) for group in groups)
    stands_out = 2 * size <= everyone and all(len(group.members) >= 2 * size for group in others)
    return smallest.members if stands_out else []


def sentence(groups: list[Group]) -> str:
    largest, *rest = groups
    shown, left_out = rest[1 - MOST_GROUPS :], rest[: 1 - MOST_GROUPS]
    is_plain = largest.waits and bool(rest) and all(group.call != largest.call for group in rest)
    parts = [_where(largest._replace(line="") if is_plain else largest, is_named=len(largest.members) == 1)]
    parts += [_where(group, is_named=True) for group in shown]
    if left_out:
        parts.append(f"{sum(len(group.members) for group in left_out):,} more are elsewhere")
    return PREFIX + "; ".join(parts)


def named_ranks(numbers: list[int | None]) -> str:
    known = [str(number) for number in numbers if number is not None]
    if len(known) == len(numbers) <= MOST_RANKS:
        return f"rank {known[0]}" if len(known) == 1 else f"ranks {', '.join(known[:-1])} and {known[-1]}"
    return "one rank" if len(numbers) == 1 else f"{len(numbers):,} ranks"


def _where(group: Group, *, is_named: bool) -> str:
    who, nodes = f"{len(group.members):,} ranks", sorted({row["node"] for row in group.members})
    if is_named and len(nodes) <= MOST_RANKS:
        who = f"{named_ranks([row['rank'] for row in group.members])} on {hostlist.compress(nodes)}"
    one, several = ("waits", "wait") if group.waits else ("is", "are")
    where = ", ".join(filter(None, [f"`{group.call.removeprefix(COLLECTIVES)}`", group.line]))
    return f"{who} {one if len(group.members) == 1 else several} in {where}"


def _shortened(name: str) -> str:
    return name if len(name) <= LONGEST_NAME else f"…{name[1 - LONGEST_NAME :]}"
