"""Real fabrics."""

from collections import Counter

import pytest

from stallscope_correlator.inputs.topology import files
from tests.support.imports import Site


@pytest.mark.parametrize(
    ("name", "nodes", "parts"),
    [
        ("traces/lingjun/topo.csv", 847, {"leaf": 119, "spine": 3, "core": 1}),
        ("slurm/topology/tree.conf", 96, {"leaf": 12, "spine": 6, "core": 1}),
        ("slurm/topology/block.conf", 96, {"block": 12}),
        ("network/ibnetdiscover-ndr.txt", 121, {"leaf": 31, "spine": 9, "rail": 4}),
        ("network/ibnetdiscover-ports.txt", 3, {"leaf": 2, "spine": 1}),
        ("network/lldpctl-cumulus.txt", 1, {"leaf": 2}),
        ("network/lldpctl-juniper.txt", 1, {"leaf": 2}),
    ],
)
def test_nodes_and_parts(samples, tmp_path, name, nodes, parts):
    shown = Site(tmp_path).topology(samples / name)["parts"]
    assert Counter(part["kind"] for part in shown) == parts
    assert len({node for part in shown for node in part["nodes"]}) == nodes


def test_a_fabric_without_switches_is_refused(samples, tmp_path):
    assert Site(tmp_path).run("topology", samples / "network/ibnetdiscover-no-switch.txt").exit_code == 1


def test_scontrol_agrees_with_the_file(samples):
    scenario = samples / "slurm/scenario-22.05"
    assert files.read(scenario / "scontrol-show-topology.txt") == files.read(scenario / "topology.conf")


def test_a_leaf_that_has_lost_uplinks(samples):
    leaf = files.read(samples / "network/ibnetdiscover-ndr.txt").parts["leaf", "A09-P1-IBLEAF-02-03"]
    assert (leaf.downlink_gbit, leaf.uplink_gbit, len(leaf.uplink_ports)) == (18 * 400, 15 * 400, 15)
