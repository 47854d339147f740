"""Host lists, against the answers of a real `scontrol show hostnames`."""

from stallscope_collector import hostlist
from stallscope_collector.errors import UserError

OURS = {
    # That release refuses text after the last bracket.
    "x1000c[0-1]s[0-1]b0n0": "x1000c0s0b0n0 x1000c0s1b0n0 x1000c1s0b0n0 x1000c1s1b0n0",
    "n[1-2]-ib": "n1-ib n2-ib",
    "n[1-2].example.org": "n1.example.org n2.example.org",
    "n[1-": "ERROR",  # It makes up the name `n]`.
}


def expanded(written):
    try:
        return " ".join(hostlist.expand(written))
    except UserError:
        return "ERROR"


def test_host_lists_expand_as_in_slurm(samples):
    lines = (samples / "slurm/scenario-22.05/hostlists.tsv").read_text().splitlines()
    slurms = dict(line.split("\t") for line in lines)
    assert {written: expanded(written) for written in slurms} == slurms | OURS


def test_a_real_sites_host_lists_name_each_node_once(samples):
    lines = (samples / "slurm/sinfo/hostlists-states.txt").read_text().splitlines()
    groups = [hostlist.expand(line.partition("|")[0]) for line in lines]
    assert ([len(each) for each in groups], len(set().union(*groups))) == ([21, 5, 12, 1, 2, 1], 42)
