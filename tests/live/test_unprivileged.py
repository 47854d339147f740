"""An agent that is not root watches another user's process."""

import shutil
from pathlib import Path

import pytest

from tests.live.rig.gpu import Gpu, environment
from tests.live.rig.users import AGENT_USER, as_user, within_reach
from tests.support.commands import AGENT, STALLSCOPE, need, output, running, sql

JOB_USER = 54322
CAPABILITIES = "+sys_ptrace,+dac_read_search"
READ_AND_WRITE = "while head -c 1M /dev/zero > /dev/null; do sleep 0.2; done"
GUARDED = "read_call_kib", "write_call_kib", "storage_read_kib", "storage_written_kib", "waiting_for_storage"
HEALTH = "SELECT status, detail FROM source_health WHERE source = 'tasks' ORDER BY time DESC LIMIT 1"

pytestmark = pytest.mark.usefixtures("root")


def test_without_capabilities_it_says_what_it_cannot_see(nvml_library, tmp_path):
    data = watch_another_user(nvml_library, tmp_path, capabilities="-all")

    [health] = sql(HEALTH, data)
    assert health["status"] == "limited"
    assert "CAP_SYS_PTRACE and CAP_DAC_READ_SEARCH" in health["detail"]
    totals = task_totals(data)
    assert [column for column, total in totals.items() if total is None] == list(GUARDED)


def test_with_two_capabilities_it_sees_all(nvml_library, tmp_path):
    data = watch_another_user(nvml_library, tmp_path, capabilities=CAPABILITIES)

    assert sql(HEALTH, data) == [{"status": "ok", "detail": None}]
    totals = task_totals(data)
    assert None not in totals.values()
    assert min(totals["read_call_kib"], totals["write_call_kib"]) >= 1024


def task_totals(data):
    sums = (f"sum({column})::BIGINT AS {column}" for column in ("cpu_ms", "blocked", *GUARDED))
    return sql(f"SELECT {', '.join(sums)} FROM tasks", data)[0]


def watch_another_user(nvml_library, folder, capabilities):
    need("setpriv", "unshare", "mount")
    library, recording = Path(shutil.copy(nvml_library, folder)), folder / "node.jsonl.gz"
    gpu = Gpu.at(folder, 0)
    for path in (folder, *folder.iterdir()):
        shutil.chown(path, AGENT_USER)
    with running(*as_user(JOB_USER), "sh", "-c", READ_AND_WRITE, cwd="/") as job:
        gpu.pid = job.pid
        output(
            *(*within_reach(folder), *as_user(AGENT_USER, capabilities), AGENT, "record", recording, "--seconds", 4),
            env=environment(library, folder),
            cwd="/",
        )
    output(STALLSCOPE, "replay", recording, "--data", folder / "data")
    return folder / "data"
