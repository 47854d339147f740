"""Finds which versions of the attribution rules gave a report's figures, and says where they do not compare."""

from collections.abc import Iterator, Sequence
from datetime import datetime

from stallscope_correlator.serving.reports.planning.context import ReportContext
from stallscope_correlator.serving.reports.planning.runner import Row

FIRST_WITHOUT_WAITING = 5
"""From this version on, `working` leaves out waiting."""


def versions(states: Sequence[Row]) -> list[int]:
    return sorted({row["rules_version"] for row in states if row["rules_version"] is not None})


def changes(context: ReportContext) -> list[tuple[datetime, int]]:
    """When each version but the first took over."""
    if len(used := versions(context.states)) < 2:
        return []
    begun = context.fetch("fragments/rules_changes")
    return [(row["since"], row["rules_version"]) for row in begun if row["rules_version"] in used][1:]


def measured_with_waiting(states: Sequence[Row]) -> list[Row]:
    """The measured states from before `working` left out waiting. Rows without a version are of that kind too."""
    measured = (row for row in states if row["state"] != "unmeasured")
    return [row for row in measured if (row["rules_version"] or 0) < FIRST_WITHOUT_WAITING]


def spans_both_definitions(states: Sequence[Row]) -> bool:
    return max(versions(states), default=0) >= FIRST_WITHOUT_WAITING and bool(measured_with_waiting(states))


def caveats(context: ReportContext) -> Iterator[str]:
    for time, version in changes(context):
        when = context.range.local(time)
        yield f"The rules changed to version {version} at {when}, so before and after may not compare."
    if spans_both_definitions(context.states):
        yield (
            f"“Working” and goodput changed their meaning in this range. From rules {FIRST_WITHOUT_WAITING} on they "
            "leave out waiting, which is booked to its cause or as underused. Earlier figures count it as working, so "
            "the two do not compare. The command reanalyse applies the new rules to the past."
        )
    elif measured_with_waiting(context.states):
        yield f"Rules before {FIRST_WITHOUT_WAITING} gave these figures. They count steady waiting as working."
