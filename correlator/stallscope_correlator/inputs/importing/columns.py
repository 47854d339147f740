"""The usual headings of each column in a table of jobs. If a table has two of them, the first listed here counts."""

from stallscope_correlator.common.parsing.column_names import plain
from stallscope_correlator.common.parsing.numbers import SECONDS

_LENGTHS = ("duration", "elapsedraw", "elapsed", "elapsedtime", "runtime", "walltimeused")
_UNIT_OF = {length + unit: seconds for length in _LENGTHS for unit, seconds in SECONDS.items()}
_UNIT_OF |= {unit: SECONDS[unit] for unit in ("seconds", "minutes", "hours", "days")} | {"elapsedraw": 1}
_UNIT_OF |= {f"{length}in{unit}": SECONDS[unit] for length in _LENGTHS for unit in ("seconds", "minutes", "hours")}


def _time(words: str) -> str:
    endings = ("time", "datetime", "timestamp", "", "at", "ts", "date", "on")
    return " ".join(word + ending + zone for word in words.split() for ending in endings for zone in ("", "utc"))


ROLES = {
    "job": "jobid jobidraw job jobnumber jobno id idjob uid runid",
    "name": "jobname name podname pod workload",
    "cluster": "cluster clustername",
    "owner": "user username owner userid submitter submittedby",
    "team": "team account project projectname namespace group department vc tenant",
    "partition": "partition queue pool",
    "qos": "qos",
    "state": "state status jobstate jobstatus podphase phase result",
    "submit": _time("submit submitted submission creation created queued") + " timesubmit",
    "start": _time("start started begin scheduled jobstart") + " timestart from",
    "end": _time("end ended finish finished completion completed stop deletion jobend") + " timeend to until",
    "duration": " ".join([*_LENGTHS, *_UNIT_OF]),
    "gpus": "gpus numgpus numgpu ngpus ngpu gpucount gpunum numberofgpus noofgpus totalgpus allocgpus allocatedgpus "
    "gpusallocated gpualloc numacc gpusused gpusrequested requestedgpus reqgpus gpu",
    "gpus_per_node": "gpuspernode gpupernode gpusnode",
    "gres": "gres",
    "gpu_milli": "gpumilli",
    "gpu_model": "gpumodel gputype gpuspec model",
    "nodes": "nodelist hostlist hostnames hostname nodename node hosts host nodes sn",
    "node_count": "nnodes numnodes nodecount nodenum numberofnodes allocnodes",
    "tres": "alloctres allocgres reqtres",
}
FREE_TEXT = ("submitline", "jobname", "comment", "name", "reason")


def unit_s(heading: str) -> float | None:
    """The seconds in one unit of a column of durations, whose heading may end in that unit."""
    last_word = "".join(letter if letter.isalpha() else " " for letter in heading.lower()).split()[-1:]
    return _UNIT_OF.get(plain(heading)) or SECONDS.get("".join(last_word))
