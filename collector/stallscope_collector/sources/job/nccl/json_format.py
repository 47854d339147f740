"""Parses the JSON status of NCCL 2.28.7 and later, which lists every rank of every communicator."""

import re

import msgspec

from stallscope_collector.sources.job.nccl.report import Rank, RankGpu, RasReport
from stallscope_collector.tables.waits import NcclStatus

NO_ERROR = 0, 7  # ncclSuccess and ncclInProgress.
MISSING_COMMA = re.compile(r'(?<=\d)\s*(?="status")')  # 2.28 leaves one out of each missing rank.


class _Status(msgspec.Struct, gc=False):
    init_state: int = 0
    async_error: int = 0
    unresponsive: bool = False
    considered_dead: bool = False


class _Member(msgspec.Struct, gc=False):
    rank: int
    host: str
    pid: int
    nvml_dev: int
    status: _Status
    collective_counts: dict[str, int] = {}


class _Communicator(msgspec.Struct):
    size: int
    ranks: list[_Member]
    missing_ranks: list[_Member] = []


class _Answer(msgspec.Struct):
    nccl_version: str
    communicators: list[_Communicator]


def parse(text: str) -> RasReport:
    """Raises ValueError."""
    try:
        answer = msgspec.json.decode(MISSING_COMMA.sub(",", text) if '"2.28.' in text[:40] else text, type=_Answer)
    except RecursionError:
        raise ValueError("it is nested too deeply") from None
    report = RasReport(NcclStatus(version=answer.nccl_version, communicators=len(answer.communicators)))
    report.status.collectives = sum(_add(report, each) for each in answer.communicators)
    report.status.ranks = len(report.ranks)
    return report


def _add(report: RasReport, communicator: _Communicator) -> int:
    """Return how many collectives its leading ranks have launched."""

    def rank_of(member: _Member) -> Rank:
        rank = report.rank(RankGpu(member.host, member.pid, member.nvml_dev))
        rank.note_number(member.rank, communicator.size)
        return rank

    # A missing rank that does answer has left the communicator, or has yet to join it.
    for member in communicator.missing_ranks:
        if member.status.considered_dead or member.status.unresponsive:
            rank_of(member).note_fault("dead" if member.status.considered_dead else "unresponsive")
    counts: dict[str, list[tuple[Rank, int]]] = {}
    for member in communicator.ranks:
        rank = rank_of(member)
        if member.status.init_state not in NO_ERROR or member.status.async_error not in NO_ERROR:
            rank.note_fault("failed")
        for operation, count in member.collective_counts.items():
            counts.setdefault(operation, []).append((rank, count))
    launched = 0
    for operation, by_rank in counts.items():
        least, most = min(count for _, count in by_rank), max(count for _, count in by_rank)
        launched += most
        for rank, count in by_rank if least < most else ():
            rank.note_count(operation, count, least, most)
    return launched
