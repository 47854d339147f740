"""Checks that the correlator answers, that its stages work, and that it accepts batches."""

from collections.abc import Iterator

from stallscope_collector.errors import UserError
from stallscope_correlator.app.doctor.installation import Installation
from stallscope_correlator.app.doctor.result import CheckResult, on_nodes

_LOG = "its log (`journalctl -u stallscope`)"


def correlator(installation: Installation) -> Iterator[CheckResult]:
    port = installation.port
    try:
        port.ping()
    except UserError as error:
        fix = f"Start it, and read {_LOG}. If it runs, give doctor the same --config, as the same user."
        yield CheckResult("problem", f"It cannot be reached at {error}.", fix)
        return
    if installation.settings.insecure and not (port.certificate and installation.settings.security.credentials):
        text = f"It answers at {port.address}, and `insecure` lets it do so without TLS or without logins."
        yield CheckResult("warning", text, "See docs/security.md, unless the network is trusted.")
    else:
        yield CheckResult("ok", f"It answers at {port.address}{', with TLS' if port.certificate else ''}.")
    for stage, times in installation.metric("stallscope_correlator_failures_total").items():
        if times:
            yield CheckResult("warning", f"Failures of `{stage}` since it started: {times:,.0f}.", f"Read {_LOG}.")
    if clashes := installation.metric("stallscope_correlator_name_clash"):
        fix = f"Stop one, or give it its own `node` under [agent]. Their addresses are in {_LOG}."
        yield on_nodes("problem", "two agents use this name, and their rows are mixed.", clashes, fix)
    replies = installation.metric("stallscope_correlator_batches_total")
    if refused := [f"{times:,.0f} with HTTP {code}" for code, times in replies.items() if times and code >= "400"]:
        fix = "The logs of the agents say why, and they keep what may yet be taken."
        yield CheckResult("warning", f"Batches refused since it started: {', '.join(refused)}.", fix)


CHECK = correlator
