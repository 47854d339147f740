"""What the real commands here cannot be made to do, with shell scripts in their place."""

import pytest

from stallscope_correlator.common.settings.slurm import SlurmSettings
from stallscope_correlator.inputs.schedulers import SchedulerError
from stallscope_correlator.inputs.schedulers.slurm.commands import Commands

JOB = "JobId=4 JobName=a b\n   UserId=u1(1) GroupId=g(1)\n   JobState=PENDING SubmitTime={}\n"
NEW_SACCT = r"""
case "$*" in --helpformat) echo JobID OriginalSLUID; exit;; *originalsluid*) ;; *) exit 1;; esac
for each; do case $each in --delimiter=*) d=${each#*=};; esac; done
for id in 7 bad; do
  for cell in $id $id COMPLETED 10 20 30 0:0 u1 a1 p1 q1 1 n1 gres/gpu=1 '' 6 00:04 \
    "$(printf 'x|\n\377')" s0123456789ABC; do
    printf %s "$cell$d"
  done
  echo
done
"""


def commands(folder, timeout_s=60, **scripts):
    for name, script in scripts.items():
        (folder / name).write_text(f"#!/bin/sh\n{script}\n")
        (folder / name).chmod(0o755)
    return Commands(SlurmSettings(cluster="c", commands=folder, timeout_s=timeout_s))


async def test_a_slurm_without_json_is_read_through_scontrol(tmp_path):
    no_json = "echo 'squeue: fatal: JSON plugin load failure' >&2; exit 1"
    [job] = await commands(tmp_path, squeue=no_json, scontrol=f"echo '{JOB.format(99)}'").jobs()
    assert (job["name"], job["submit_time"]) == ("a b", 99)


async def test_a_queue_too_large_for_json_is_read_through_scontrol_from_then_on(tmp_path):
    slurm = commands(tmp_path, 1, squeue="sleep 600 & wait", scontrol=f"echo '{JOB.format(99)}'")
    with pytest.raises(SchedulerError, match="through scontrol"):
        await slurm.jobs()
    assert len(await slurm.jobs()) == 1


async def test_a_new_sacct_gives_the_sluid_and_a_bad_record_hides_no_other(tmp_path, caplog):
    [attempt] = await commands(tmp_path, sacct=NEW_SACCT).accounted(1, 2)
    assert (attempt.name, attempt.sluid, attempt.qos) == ("x|\n\N{REPLACEMENT CHARACTER}", "s0123456789ABC", "q1")
    assert attempt.periods() == [(20, 26)]
    assert "'bad' is not a job id" in caplog.text


@pytest.mark.parametrize(
    ("scripts", "message"),
    [
        ({}, "cannot run .*squeue: No such file or directory. Set `commands`"),
        ({"squeue": "sleep 600 & wait", "timeout_s": 0.05}, "squeue took over 0.05 s"),
        ({"squeue": "echo 'Access denied' >&2; exit 1"}, "squeue failed: Access denied"),
        ({"squeue": """echo '{"jobs": [], "errors": [{"error": "No controller"}]}'"""}, "No controller"),
        ({"squeue": "echo '{\"jobs\": ['"}, "cannot read squeue's jobs"),
        (
            {"squeue": "echo json >&2; exit 1", "scontrol": f"echo '{JOB.format('2026-01-01T00:00:00')}'"},
            "SLURM_TIME_F",
        ),
    ],
)
async def test_a_failure_names_its_cause(tmp_path, scripts, message):
    with pytest.raises(SchedulerError, match=message):
        await commands(tmp_path, **scripts).jobs()
