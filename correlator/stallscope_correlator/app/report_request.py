"""A report as someone asks for it, and the making of it. The command and the server share this."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Literal

import msgspec

from stallscope_collector.config import convert
from stallscope_collector.errors import UserError
from stallscope_correlator.common.parsing.numbers import number
from stallscope_correlator.common.parsing.times import zone_named
from stallscope_correlator.common.settings.reports import ReportSettings
from stallscope_correlator.serving.reports.planning import reports
from stallscope_correlator.serving.reports.planning.context import ReportContext, open_context
from stallscope_correlator.serving.reports.planning.report import JOB_FILTERS, Report

REPORTS = reports()
Format = Literal["table", "csv", "json", "html", "sql"]
Texts = tuple[str, ...]


class ReportRequest(msgspec.Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True, kw_only=True):
    """The flags of `stallscope report` as they were typed. In a query they have the flags' names."""

    name: str
    style: Format = msgspec.field(default="table", name="format")
    since: str | None = msgspec.field(default=None, name="from")
    until: str | None = msgspec.field(default=None, name="to")
    timezone: str = "UTC"
    by: Texts = ()
    user: Texts = ()
    team: Texts = ()
    partition: Texts = ()
    qos: Texts = ()
    cluster: Texts = ()
    prices: Texts = msgspec.field(default=(), name="price")
    partitions: Texts = msgspec.field(default=(), name="partition-factor")
    qos_factors: Texts = msgspec.field(default=(), name="qos-factor")
    ratings: Texts = msgspec.field(default=(), name="mount-rating")
    currency: str | None = None
    pue: str | None = None
    target: str | None = msgspec.field(default=None, name="goodput-target")


def chosen_reports(asked: ReportRequest, data: Path, settings: ReportSettings) -> list[Report]:
    """Their queries run when their rows are first used."""
    if asked.name != "all" and asked.name not in REPORTS:
        raise UserError(f"there is no report {asked.name!r}, but: {', '.join(REPORTS)}, all")
    if asked.name == "all" and asked.style not in ("table", "html"):
        raise UserError(f"{asked.style} holds one report: name it, or use --format html")
    amended = _amended(settings, asked)
    context = open_context(data, asked.since, asked.until, zone_named(asked.timezone), datetime.now(UTC), amended)
    context = replace(context, filters={each: wanted for each in JOB_FILTERS if (wanted := getattr(asked, each))})
    groups = [word.strip().lower().replace("-", "_") for words in asked.by for word in words.split(",") if word.strip()]
    return _every_report(context, groups) if asked.name == "all" else [REPORTS[asked.name](context, groups)]


def _amended(settings: ReportSettings, asked: ReportRequest) -> ReportSettings:
    pue, target = asked.pue, asked.target
    given = {
        "prices": settings.prices | dict(_named("--price", each) for each in asked.prices),
        "partition_factors": settings.partition_factors | _factors("--partition-factor", asked.partitions),
        "qos_factors": settings.qos_factors | _factors("--qos-factor", asked.qos_factors),
        "mount_gb_per_s": settings.mount_gb_per_s | dict(_named("--mount-rating", each) for each in asked.ratings),
        "currency": settings.currency if asked.currency is None else asked.currency,
        "pue": settings.pue if pue is None else _amount("--pue", pue),
        "goodput_target_pct": settings.goodput_target_pct if target is None else _amount("--goodput-target", target),
    }
    return convert(given, ReportSettings, "command line")


def _factors(flag: str, typed: Sequence[str]) -> dict[str, float]:
    if "*" in (factors := dict(_named(flag, each) for each in typed)):
        raise UserError(f"{flag}: write NAME=FACTOR")
    return factors


def _named(flag: str, typed: str) -> tuple[str, float]:
    name, _, amount = typed.rpartition("=")
    return name.strip() or "*", _amount(flag, amount)


def _amount(flag: str, typed: str) -> float:
    try:
        return number(typed.removesuffix("%"), separator="\t")
    except ValueError as error:
        raise UserError(f"{flag}: {error}") from None


def _every_report(context: ReportContext, groups: Sequence[str]) -> list[Report]:
    """Each takes the groups that it knows. One that cannot apply a filter is left out."""
    if unknown := [each for each in groups if not any(kind.groups_by(each) for kind in REPORTS.values())]:
        raise UserError(f"no report can group by {unknown[0]!r}")
    able = (kind for kind in REPORTS.values() if context.filters.keys() <= set(kind.filters))
    return [kind(context, [*filter(kind.groups_by, groups)]) for kind in able]
