"""Parses the text status of NCCL 2.24 to 2.28.3. It names only the ranks that differ from most others."""

import re
from collections.abc import Iterator

from stallscope_collector.sources.job.nccl.report import Rank, RankGpu, RasReport
from stallscope_collector.tables.waits import NcclStatus

N = r"(\d{1,19})"
VERSION = re.compile(r"[NR]CCL version (\S+)")
TOTAL_GPUS = re.compile(rf"^\(total\).*\(total\)\n.* {N}$", re.MULTILINE)
GROUP = re.compile(rf"^ *{N} +{N} +\d+ +[\d-]+ +{N} +\d+ +[A-Z]+ +[A-Z,]+$", re.MULTILINE)
SECTION = re.compile(rf"^(?:#{N}-\d+ \(\w+\) )?(INCOMPLETE|DEAD|ERROR|MISMATCH)\n((?:\n*  .*\n)+)", re.MULTILINE)
PROCESS = re.compile(rf"^  Process {N} on node (\S+) managing GPUs? ([\d,]+)(?: \(NVML ([\d,]+)\))?", re.MULTILINE)
RANK = re.compile(rf"^  Rank {N} .*?-- GPU {N}(?: \(NVML {N}\))? managed by process {N} on node (\S+)", re.MULTILINE)
ONE_MISSING_RANK = re.compile(rf"^  The missing rank: {N}$", re.MULTILINE)
OPERATION = re.compile(r"^  Communicator ranks have different (?:(\w+) operation counts|status)\n", re.MULTILINE)
COUNT = re.compile(
    rf"^  (?:{N} ranks have|(?=Rank \d+ has ))(?:Rank \d+ has)? (?:launched up to operation {N}|not launched any)"
    r".*\n(?:  Rank \d+ --.*\n)*",
    re.MULTILINE,
)


def parse(text: str) -> RasReport:
    """Raises ValueError."""
    if not (version := VERSION.match(text)) or "\nWarnings\n" not in text:
        raise ValueError("it is cut off, or is not a status")
    groups = {number: (int(communicators), int(size)) for number, communicators, size in GROUP.findall(text)}
    gpus = TOTAL_GPUS.search(text)
    communicators = sum(communicators for communicators, _ in groups.values())
    report = RasReport(
        NcclStatus(version=version[1], ranks=int(gpus[1]) if gpus else None, communicators=communicators)
    )
    for group, kind, body in SECTION.findall(text):
        size = groups.get(group, (0, 1))[1]
        if kind == "MISMATCH":
            _add_counts(report, body, size)
        elif kind == "ERROR":
            for rank in _ranks(report, body, size):
                rank.note_fault("failed")
        else:
            _add_missing(report, body, size, "dead" if kind == "DEAD" else "unresponsive")
    return report


def _ranks(report: RasReport, text: str, communicator_size: int) -> Iterator[Rank]:
    for number, cuda_index, nvml_index, pid, address in RANK.findall(text):
        rank = report.rank(RankGpu(address, int(pid), int(nvml_index or cuda_index)))
        rank.note_number(int(number), communicator_size)
        yield rank


def _add_missing(report: RasReport, text: str, communicator_size: int, fault: str) -> None:
    for pid, address, cuda_indexes, nvml_indexes in PROCESS.findall(text):
        for index in (nvml_indexes or cuda_indexes).split(","):
            report.rank(RankGpu(address, int(pid), int(index))).note_fault(fault)
    for rank in _ranks(report, text, communicator_size):
        rank.note_fault(fault)
    # Before 2.26, missing processes and missing ranks are listed apart. They can be paired only if there is one.
    if len(report.ranks) == 1 and (number := ONE_MISSING_RANK.search(text)):
        next(iter(report.ranks.values())).note_number(int(number[1]), communicator_size)


def _add_counts(report: RasReport, text: str, communicator_size: int) -> None:
    _, *parts = OPERATION.split(text)
    for operation, part in zip(parts[::2], parts[1::2], strict=True):
        groups = [(int(match[2] or 0), int(match[1] or 1), match[0]) for match in COUNT.finditer(part)]
        least, most = min(groups, default=(0,))[0], max(groups, default=(0,))[0]
        behind = sum(size for count, size, _ in groups if count < most)
        report.status.behind = max(report.status.behind or 0, behind)
        for count, _, lines in groups:
            for rank in _ranks(report, lines, communicator_size):
                rank.note_count(operation, count, least, most)
