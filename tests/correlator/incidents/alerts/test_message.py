import shlex

import msgspec
import pytest

from stallscope_correlator.common.records.clusters import ClusterState
from stallscope_correlator.common.records.jobs import Job
from stallscope_correlator.common.records.risks import Risk
from stallscope_correlator.common.security.viewer import Viewer
from stallscope_correlator.common.settings import CorrelatorSettings
from stallscope_correlator.common.settings.alerts import AlertSettings, DestinationSettings
from stallscope_correlator.common.settings.reports import ReportSettings
from stallscope_correlator.incidents import tracked_incident
from stallscope_correlator.incidents.alerts import advice, details, message, payloads
from stallscope_correlator.incidents.alerts.queue import NotificationQueue
from tests.support.incidents import T

SETTINGS = CorrelatorSettings(
    alerts=AlertSettings(public_url="https://scope.example/", grafana_url="https://grafana.example"),
    reports=ReportSettings(prices={"*": 1, "h200": 3.5, "H20": 9}, currency="EUR"),
)
EXPECTED = r"""job 7 on 8 GPUs stalled since 2026-09-21 14:13:20 UTC, still going on: GPU 1 is hot
Cause: thermal (confidence 0.90)
For: hardware (warning, incident ID)
Culprit: GPU GPU-1, on n1, serial 165, PCI 0:18
Evidence: temperature: 91 °C (normal 64 °C)
Ruled out as the main cause: power, storage, cpu, memory
Not measured: rdma, tcp
Jobs: 7 ("=<b>"a"</b> `x` $(y) 'z'\n@channel <!here>", ada, 8 GPUs)
Lost so far: 0.10 GPU-hours, costing 0.35 EUR
Earlier on this part: none
Confirm: ssh -- n1 'nvidia-smi -q -i GPU-1'
Action: Take n1 out of service.
Run: scontrol update NodeName=n1 State=DRAIN 'Reason=stallscope ID: thermal'
Dashboard: https://grafana.example/d/stallscope-node?var-node=n1.lan&from=1789999400000&to=now
Incident: https://scope.example/incidents/ID
Runbook: https://scope.example/runbooks/thermal"""


def latest(site, settings=SETTINGS):
    return details.load(site.store.snapshot(), site.incidents[-1].id, settings)


def test_the_message_answers_each_question_in_order(stalled):
    found = latest(stalled)
    assert message.text(found).replace(found.incident.id, "ID") == EXPECTED


def test_a_relapse_names_the_earlier_incident_and_the_resolved_one_advises_nothing(stalled):
    stalled.stalled(0, 50, ongoing=False, **stalled.hot)
    stalled.worked(170)
    stalled.step(175)
    first = latest(stalled)
    assert "for 50 s from 2026-09-21 14:13:20 UTC, recovered" in first.headline
    assert "Run" not in dict(message.lines(first))
    stalled.stalled(1000, 1050, **stalled.hot)
    stalled.step(1050)
    assert dict(message.lines(latest(stalled)))["Earlier on this part"].startswith(f"{first.incident.id} (thermal, ")


def test_kubernetes_is_cordoned_and_gpus_without_a_price_have_no_cost(stalled):
    stalled.put(ClusterState(cluster="c", scheduler="kubernetes", status="ok", start_time=T))
    found = latest(stalled, CorrelatorSettings(reports=ReportSettings(prices={"a100": 2})))
    assert (found.advice.command, found.cost, found.links) == ("kubectl cordon n1", None, {})


def test_the_webhook_of_a_very_large_outage_is_small_enough_for_a_usual_receiver(stalled):
    found = latest(stalled)
    large = msgspec.structs.replace(found, jobs=found.jobs * 20_000)
    body = payloads.for_webhook(payloads.Alert(stalled.notifications[0], large))
    assert len(msgspec.json.encode(body)) < 2**20
    assert "19,995 more" in body["text"]


def test_slack_sees_no_markup_or_mention_in_a_jobs_name(stalled):
    text = payloads.for_slack(payloads.Alert(stalled.notifications[0], latest(stalled)))["text"]
    assert [danger for danger in ("<b>", "<!here>", "@channel", "`x`") if danger in text] == []
    assert ("&lt;b&gt;" in text, text.count("```")) == (True, 2)
    assert text.endswith("<https://scope.example/runbooks/thermal|Runbook>")


@pytest.mark.parametrize("name", ["a; reboot", "$(id)", "it's", "-oProxyCommand=x"])
def test_a_name_stays_one_word_through_both_shells(stalled, name):
    incident = stalled.incidents[0]
    culprit = advice.Culprit(kind="gpu", name=name, nodes=[name], scheduler="slurm")
    given = advice.advise(incident, culprit, name)
    *ssh, remote = shlex.split(given.confirm)
    assert (ssh, shlex.split(remote)[-1]) == (["ssh", "--", name], name)
    assert shlex.split(given.command)[2] == f"NodeName={name}"
    own = advice.advise(msgspec.structs.replace(incident, owner="user"), None, name)
    assert (shlex.split(own.confirm)[-1], own.command) == (name, None)


def test_no_drain_is_suggested_for_a_shared_part_and_none_outright_on_weak_evidence(stalled):
    incident, node = stalled.incidents[0], {"nodes": ["n1"], "scheduler": "slurm"}
    assert advice.advise(incident, advice.Culprit(kind="rack", name="r", **node), "7").command is None
    weak = msgspec.structs.replace(incident, confidence=0.55)
    assert "Only if the check agrees" in advice.advise(weak, advice.Culprit(kind="gpu", name="G", **node), "7").action


def test_an_alert_that_resolves_before_its_risk_stays_resolved_and_says_what_is_left(stalled):
    about = {"part_kind": "gpu", "part": "GPU-1", "node": "n1.lan", "summary": "hot", "evidence": []}
    stalled.put(Risk(kind="failing_cooling", severity="warning", owner="hardware", start_time=T, **about))
    stalled.stalled(0, 50, gpus=512, lost_gpu_seconds=20_000, **stalled.hot)
    stalled.step(55)
    stalled.stalled(0, 50, ongoing=False, **stalled.hot)
    stalled.worked(170)
    stalled.step(175)
    assert "stalled for 50 s of the 3 min since 2026-09-21 14:13:20 UTC, no job stalls now" in latest(stalled).headline
    queue = NotificationQueue(
        stalled.store.folder, DestinationSettings(kind="alertmanager", url="http://127.0.0.1"), T + 9000
    )
    read = tracked_incident.latest(queue.read(stalled.store.snapshot(), T + 3600, firing=stalled.incidents))
    assert [(each.severity, each.status) for each in read] == [("warning", "firing"), ("critical", "resolved")]


@pytest.mark.parametrize(
    ("lengths", "usual"),
    [
        ((20, 25, 40), "it usually pauses for 25 s, and at most 40 s (3 earlier checkpoints)"),
        ((), "no earlier checkpoint was seen to compare with"),
    ],
)
def test_a_hang_is_set_against_its_jobs_own_checkpoints(stalled, lengths, usual):
    own = {"part_kind": None, "part": None, "beside": True}
    for number, length in enumerate(lengths, start=1):
        stalled.stalled(1000 * number, 1000 * number + length, ongoing=False, job="8", cause="checkpoint", **own)
    stalled.stalled(4000, 4200, ongoing=False, job="9", cause="checkpoint", **own)
    stalled.stalled(5000, 5090, job="8", cause="hang", **own)
    stalled.step(5090)
    assert dict(message.lines(latest(stalled)))["No progress"] == f"90 s in job 8; {usual}"


def test_the_aggressor_is_named_with_its_owner_but_not_to_the_owner_of_a_job_that_it_hit(stalled):
    stalled.put(Job(cluster="c", job="88", attempt=T, state="running", owner="bob", start_time=T))
    for job in ("7", "9"):
        stalled.stalled(
            5000, 5060, job=job, beside=True, aggressor="88", evidence=["job 88 has taken 51% of its traffic"]
        )
    stalled.step(5060)
    said = dict(message.lines(latest(stalled)))
    assert (said["Caused by"], said["Action"].startswith("Job 88 of bob")) == ("88 (bob)", True)

    seen = details.load(stalled.store.snapshot(), stalled.incidents[-1].id, SETTINGS, Viewer("ada"))
    assert ([each.job for each in seen.jobs], seen.incident.evidence) == (
        ["7"],
        ["another job has taken 51% of its traffic"],
    )
    assert (seen.aggressor, seen.incident.aggressor, "bob" in message.text(seen)) == (None, None, False)


def test_a_fault_that_a_risk_and_a_stall_both_report_is_said_once(stalled):
    about = {"part_kind": "gpu", "part": "GPU-1", "node": "n1.lan", "summary": "a GPU of n1 is lost"}
    stalled.put(
        Risk(kind="gpu_lost", severity="critical", owner="hardware", start_time=T, evidence=["xid 79"], **about)
    )
    lines = ["GPU work: 0% of normal", "GPU 1 is lost → all 8 GPUs lost time", "the driver reports it lost"]
    stalled.stalled(0, 55, evidence=lines, **stalled.hot | {"cause": "hardware", "summary": "GPU 1 is lost"})
    stalled.step(55)
    assert latest(stalled).incident.evidence == ["xid 79", "GPU work: 0% of normal"]
