"""Turns the text of `scontrol --details show` into the entries that slurmrestd would give."""

import re
from collections.abc import Callable, Iterator
from typing import Any

from stallscope_correlator.inputs.schedulers.slurm import values

Entry = dict[str, Any]
Moment = Callable[[str], int | None]

_PAIR = re.compile(r"(?<!\S)([A-Za-z][\w/:]*)=(\S*)")
_JOB_NAME = re.compile(r" JobName=(.*?)\s+(?:HetJobIdSet=\S+\s+)?(?=UserId=\S+\(\d+\) GroupId=)", re.DOTALL)
_NODES_GRES = re.compile(r"\sNodes=(\S+) CPU_IDs=\S* Mem=\d+ GRES=(\S*)")
_NODE_REASON = re.compile(r"^\s+Reason=(.*?)(?: \[[^\[\]]*@[^\[\]]*\])?$", re.MULTILINE)


def jobs(text: str, moment: Moment = values.epoch) -> list[Entry]:
    return [job(block, moment) for block in job_blocks(text)]


def job_blocks(text: str) -> Iterator[str]:
    return _blocks(text, r"JobId=\d+ ")


def nodes(text: str) -> list[Entry]:
    entries = []
    for block in _blocks(text, "NodeName="):
        fields, reason = _fields(block), _NODE_REASON.search(block)
        entry = {
            "name": fields["NodeName"],
            "state": fields["State"].replace("*", "+NOT_RESPONDING"),
            "reason": reason and reason[1],
            "comment": fields.get("Comment"),
            "gres": fields.get("Gres"),
            "tres": fields.get("CfgTRES"),
            "partitions": re.findall("[^,]+", fields.get("Partitions", "")),
        }
        entries.append(entry)
    return entries


def reservations(text: str) -> list[Entry]:
    return [
        {
            "name": block.removeprefix("ReservationName=").partition(" StartTime=")[0],
            "start_time": values.epoch(fields["StartTime"]),
            "end_time": values.epoch(fields["EndTime"]),
            "node_list": fields.get("Nodes"),
            "flags": fields.get("Flags"),
        }
        for block in _blocks(text, "ReservationName=")
        for fields in [_fields(block)]
    ]


def job(block: str, moment: Moment) -> Entry:
    name = _JOB_NAME.search(block)
    block = _JOB_NAME.sub(" ", block, count=1)
    fields = _fields(block)
    held = {node: gres for listed, gres in _NODES_GRES.findall(block) for node in values.nodes(listed)}
    code, signal = values.exit_status(fields.get("ExitCode", ""))
    times = {
        f"{each.lower()}_time": fields.get(f"{each}Time") for each in ("Submit", "Start", "End", "Resize", "Suspend")
    }
    return {
        "job_id": int(fields["JobId"]),
        "job_state": fields["JobState"],
        "state_reason": fields.get("Reason"),
        "name": name and name[1],
        "user_name": fields["UserId"].partition("(")[0],
        "account": values.text(fields.get("Account")),
        "partition": fields.get("Partition"),
        "qos": fields.get("QOS"),
        "batch_flag": fields.get("BatchFlag") != "0",
        "run_time": fields.get("RunTime"),
        "pre_sus_time": _leading_number(fields.get("SecsPreSuspend")),
        "command": fields.get("Command"),
        "exit_code": {"status": None, "return_code": code, "signal": {"id": signal}},
        "array_job_id": _leading_number(fields.get("ArrayJobId")),
        "array_task_string": fields.get("ArrayTaskId"),
        "het_job_id": _leading_number(fields.get("HetJobId")),
        "het_job_offset": _leading_number(fields.get("HetJobOffset")),
        "nodes": fields.get("NodeList"),
        "node_count": _leading_number(fields.get("NumNodes")),
        "tasks": _leading_number(fields.get("NumTasks")),
        "tres_alloc_str": values.text(fields.get("AllocTRES")),
        "tres_req_str": fields.get("ReqTRES") or fields.get("TRES"),
        "gres_detail": [held[node] for node in values.nodes(fields.get("NodeList")) if node in held],
        "step_id": {"sluid": fields.get("SLUID")},
        **{f"tres_per_{per.lower()}": fields.get(f"TresPer{per}") for per in ("Job", "Node", "Task", "Socket")},
        **{key: moment(time) for key, time in times.items() if time and values.text(time)},
    }


def _blocks(text: str, first: str) -> Iterator[str]:
    yield from re.split(rf"^(?={first})", text, flags=re.MULTILINE)[1:]


def _fields(block: str) -> dict[str, str]:
    """The first of each key, because free text such as a comment comes last."""
    return dict(reversed(_PAIR.findall(block)))


def _leading_number(cell: str | None) -> int | None:
    return int(found[0]) if (found := re.match(r"\d+", cell or "")) else None
