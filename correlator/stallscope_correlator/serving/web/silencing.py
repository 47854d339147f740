"""Turns a request to silence a job, a part or an incident into records. The name must be one that is known."""

import msgspec

from stallscope_collector.errors import UserError
from stallscope_correlator.common.records.responses import Silence
from stallscope_correlator.incidents import responses
from stallscope_correlator.incidents.alerts import details
from stallscope_correlator.incidents.responses import Text
from stallscope_correlator.serving.reports import lengths
from stallscope_correlator.serving.reports.attempts import find
from stallscope_correlator.serving.web import search
from stallscope_correlator.serving.web.context import PageContext


class SilenceRequest(msgspec.Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    kind: Text
    """`job`, `incident`, a kind of part, or `part` for any of those."""
    name: Text
    cluster: Text | None = None
    length: Text | None = None
    reason: Text | None = None
    cancel: bool = False


def records_for(context: PageContext, asked: SilenceRequest, who: str) -> list[Silence]:
    """The last of them is the new silence, or the cancelled one."""
    if asked.cancel == bool(asked.length):
        raise UserError("give either how long the silence lasts, or cancel it")
    kind, name, cluster = _target(context, asked)
    length_s = lengths.seconds(asked.length, "a silence", context.now) if asked.length else None
    target = Silence(kind=kind, name=name, cluster=cluster, who=who, reason=asked.reason)
    return responses.silence(context.snapshot, target, length_s, context.now)


def _target(context: PageContext, asked: SilenceRequest) -> tuple[str, str, str | None]:
    if asked.kind == "job":
        meant = find(context.views, asked.name, asked.cluster)[0]
        return "job", meant.job, meant.cluster
    if asked.kind == "incident":
        if not (incidents := details.stored(context.snapshot, [asked.name.strip().lower()])):
            raise UserError(f"there is no incident {asked.name!r}")
        return "incident", incidents[0].id, None
    alike = [each for each in search.parts(context, asked.name) if asked.kind in ("part", each.kind)]
    if len(exact := [each for each in alike if each.is_exact]) == 1:
        return exact[0].kind, exact[0].name, None
    choices = ", ".join(f"{each.kind} {each.name}" for each in (exact or alike)[:5])
    problem = f"several parts go by {asked.name!r}" if exact else f"no {asked.kind} {asked.name!r} is known"
    raise UserError(problem + (f". Did you mean one of these: {choices}" if choices else ""))
