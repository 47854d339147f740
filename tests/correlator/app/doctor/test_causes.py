from stallscope_correlator.analysis.causes.coverage import SIGNALS
from stallscope_correlator.app.doctor import causes
from stallscope_correlator.app.doctor.checks.signals import FIXES
from stallscope_correlator.app.doctor.installation import Installation
from stallscope_correlator.app.doctor.port import Port
from stallscope_correlator.app.replay import EXAMPLE, replay
from stallscope_correlator.common.settings import CorrelatorSettings
from stallscope_correlator.common.settings.alerts import MIN_DURATION_S
from stallscope_correlator.store.query import open_views


def test_every_cause_is_listed_and_every_signal_has_a_fix():
    assert causes.NEEDS.keys() == MIN_DURATION_S.keys() - {"unknown"} | {"overload"}
    needed = {name for needs in causes.NEEDS.values() for name in (*needs.one_of, *needs.helped_by)}
    assert needed - {"server_metrics"} | {"shared_gpus"} == FIXES.keys()


def test_on_a_real_recording_it_misses_what_attribution_missed(tmp_path):
    replay([EXAMPLE], tmp_path, startup_grace_s=600)
    with open_views(tmp_path) as views:
        end, missed = max(views.sql("SELECT epoch(end_time)::BIGINT, not_measured FROM stalls").fetchall())
    settings = CorrelatorSettings(data=tmp_path)
    [measured] = Installation(settings, end, Port(settings)).signals.values()
    assert measured.keys() == {*FIXES, "server_metrics"}
    assert {name for name in SIGNALS.keys() & measured.keys() if not measured[name]} == set(missed)


def test_each_node_has_its_own_answer(patient):
    patient.schedule("whole unprivileged jobless driverless sliced silent")
    patient.add("host", "driverless", cpus=1)
    patient.add("gpu", "whole unprivileged jobless", sm_active_permille=900, clock_reasons=0, pcie_width=16)
    patient.add("gpu", "sliced", power_w=300, mig_enabled=1)
    for ago in (20, 1):
        patient.add("gpu_holder", "sliced", ago=ago, pid=1, workload="/job_1", sharing="mig")
    patient.add("gpu_holder", "whole unprivileged", ago=20, pid=1)
    patient.add("gpu_holder", "whole unprivileged jobless", pid=1)
    for ago in (20, 1):
        patient.add("gpu_holder", "jobless", ago=ago, gpu="free")
    patient.add("cgroup", "whole", io_pressure_ms=0)
    patient.add("tasks", "whole", processes=2, read_call_kib=0, waiting_for_storage=0)
    patient.add("tasks", "unprivileged", processes=2)
    patient.add("disk", "whole unprivileged jobless", device="sda")
    patient.add("tcp", "whole jobless", connections=1)
    patient.add("source_health", "whole", source="rdma", status="absent")
    for source in ("kernel_log", "job_threads", "job_sockets", "nccl"):
        patient.add("source_health", "whole", source=source, status="ok")

    told = {each.cause: each for each in causes.coverage(patient.installation().signals)}
    blind = ["driverless", "sliced"]
    assert told["cpu"].nodes == {"yes": ["whole"], "partly": ["unprivileged"], "unchecked": ["jobless"], "no": blind}
    assert told["cpu"].lacks == ["gpus", "shared_gpus", "pressure", "processes"]
    assert told["network"].nodes == {"yes": ["whole"], "partly": ["jobless"], "no": [*blind, "unprivileged"]}
    lines = patient.check("signals")
    assert "problem: 2 nodes (driverless,sliced): no GPU is measured, so no stall can be found." in lines
    assert "warning: 2 nodes (sliced,unprivileged): `process_io` is not measured, which hinders checkpoint." in lines
    assert lines[-1] == "ok: Every signal is measured on 1 node."


def test_shared_gpus_pods_and_servers(patient):
    patient.schedule(nodes := "mig free mps pod server")
    patient.add("gpu", "mig free", power_w=300, mig_enabled=1)
    patient.add("gpu", "mps pod server", sm_active_permille=900)
    for ago in (20, 1):
        held = {"ago": ago, "pid": 1, "workload": "/job_1"}
        patient.add("gpu_holder", "mig", sharing="mig", own_utilisation_pct=90, own_sm_active_permille=800, **held)
        patient.add("gpu_holder", "mps", sharing="mps", **held)
        patient.add("gpu_holder", "pod server", **held)
    patient.add("tcp", nodes, connections=1)
    patient.add("job_tcp", "pod", rtt_step_us=10_000)
    patient.add("unmeasured_mount", "pod", file_system="gcsfuse")
    patient.add("progress", "server", queued=0)
    for source, status in {"job_sockets": "ok", "rdma": "absent"}.items():
        patient.add("source_health", nodes, source=source, status=status)

    signals = patient.installation().signals
    told = {each.cause: each.nodes for each in causes.coverage(signals)}
    assert told["imbalance"] == {"yes": ["mig", "pod", "server"], "partly": ["mps"], "unchecked": ["free"]}
    assert told["network"] == {"yes": ["mig", "server"], "partly": ["mps", "pod"], "unchecked": ["free"]}
    assert told["overload"] == {"yes": ["server"], "no": ["free", "mig", "mps", "pod"]}
    assert [node for node in signals if signals[node]["file_system_counters"] is False] == ["pod"]
