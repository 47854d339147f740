import time

import pytest

from stallscope_collector import hostlist
from stallscope_collector.errors import UserError
from stallscope_correlator.inputs.topology import files
from stallscope_correlator.inputs.topology.watcher import Watcher

TREE = """# two leaves
SwitchName=leaf1 Nodes=gpu[01-02]  # left
switchname=leaf2 LinkSpeed=100 \\
    nodes=gpu03
SwitchName=top Switches=leaf[1-2]
"""
YAML = """- topology: other
  tree: {switches: [{switch: x, nodes: gpu01}]}
- topology: main
  cluster_default: true
  tree:
    switches:
      - {switch: top, children: "leaf[1-2]"}
      - {switch: leaf1, nodes: "gpu[01-02]"}
      - {switch: leaf2, nodes: gpu03}
- {topology: none, flat: true}
"""
RACKS = "nodes,rack,feed_a,feed_b,feed_w,cooling_loop,bmc\ngpu[01-02],R1,p1a,p1b,17300,cdu1,{node}-bmc\n"


@pytest.fixture
def read(site):
    return lambda content, name="wiring.txt": files.read(site.file(content, name))


def under(layout, kind):
    parts = {each.part for each in layout.wiring if each.kind == kind}
    return {
        part: hostlist.compress(w.node for w in layout.wiring if (w.kind, w.part) == (kind, part)) for part in parts
    }


def fabric(crossed=False):
    """Two nodes with an adapter on each of two leaves, each leaf with one cable to a spine that also has a host."""
    lines = []
    for leaf in (0, 1):
        lines.append(f'Switch\t40 "S-a{leaf}"\t\t# "MF0;leaf{leaf}:MQM8700/U1" enhanced port 0 lid 1 lmc 0')
        for node in (1, 2):
            port = (leaf + node * crossed) % 2
            adapter = f"mlx5_{port}" if node == 1 else f"HCA-{port + 1}"
            lines.append(f'[{node}]\t"H-{node}{leaf}"[1]({node}{leaf}) \t\t# "gpu0{node} {adapter}" lid 5 4xHDR')
        lines.append(f'[9]\t"S-b0"[{leaf}]\t\t# "Quantum Mellanox Technologies" lid 3 4xHDR')
        lines.append('[41]\t"H-c"[1](c) \t\t# "Mellanox Technologies Aggregation Node" lid 9 4xHDR')
    lines.append('Switch 40 "S-b0" # "Quantum Mellanox Technologies" base port 0 lid 3 lmc 0')
    lines += [f'[{leaf}] "S-a{leaf}"[9] # "MF0;leaf{leaf}:MQM8700/U1" lid 1 4xHDR' for leaf in (0, 1)]
    return "\n".join([*lines, '[5] "H-d"[1](d) # "ufm mlx5_0" lid 8 4xHDR'])


@pytest.mark.parametrize("content", [TREE, YAML, "Host;ToR;Spine\ngpu[01-02];leaf1;top\ngpu03;leaf2;top"])
def test_a_tree_in_every_format(read, content):
    layout = read(content)
    assert under(layout, "leaf") == {"leaf1": "gpu[01-02]", "leaf2": "gpu03"}
    assert (under(layout, "spine"), layout.parts["leaf", "leaf2"].parents) == ({"top": "gpu[01-03]"}, ["top"])


@pytest.mark.parametrize(
    "content",
    [
        "BlockName=b1 Nodes=n[1-4]\nBlockSizes=4,8",
        "RingName=b1 Nodes=n[1-4] RingSize=4",
        "TorusName=b1 Dims=2x2x1 Nodes=n[1-4]\n  TorusName=b1 PlacementDims=2x1x1(2) Anchors=2",
        "- topology: t\n  ring: {rings: [{ring: b1, nodes: 'n[1-4]'}]}",
        "- topology: t\n  torus3d: {toruses: [{name: b1, dims: {x: 2, y: 2, z: 1}, nodes: 'n[1-4]'}]}",
        "- topology: t\n  torus3d: {toruses: [{name: b1, regions: [{nodes: 'n[1-3]'}, {nodes: n4}]}]}",
    ],
)
def test_blocks_rings_and_toruses(read, content):
    assert under(read(content), "block") == {"b1": "n[1-4]"}


def test_an_included_file_is_read_and_watched(site):
    site.file(TREE, "tree.conf")
    path = site.file("Include tree.conf", "topology.conf")
    assert under(files.read(path), "spine") == {"top": "gpu[01-03]"}
    watcher = Watcher([path], time.time)
    watcher.read_changed()
    watcher.stored()
    assert not watcher.read_changed()
    site.file(f"{TREE}BlockName=b Nodes=gpu01", "tree.conf")
    assert watcher.read_changed()


@pytest.mark.parametrize("tab", ["", "    "])
def test_ibnetdiscover_as_a_terminal_log_keeps_it(read, tab):
    assert read(fabric().replace("\t", tab).replace("\n", "\r\n")) == read(fabric())


@pytest.mark.parametrize(
    "content",
    [
        "- {topology: none, flat: true}\n- topology: t",
        "SwitchName=a",
        "nodes,rack\n",
        'Switch 40 "S-a" # "leaf" base port 0\n[1] "H-1"[1](1) # "MT4123 ConnectX6" lid 5 4xHDR',
        "Name,Power panel,Rack,Type\nF1,PP2,R1,Redundant",
    ],
)
def test_a_file_from_which_nothing_is_learned_fails_the_command(site, content):
    result = site.run("topology", site.file(TREE), site.file(content, "empty.txt"))
    assert (result.exit_code, "empty.txt" in result.stderr) == (1, True)


def test_cables_give_tiers_rails_and_capacities(read):
    layout, spine = read(fabric()), "0x00000000000000b0"
    assert under(layout, "leaf") == {"leaf0": "gpu[01-02]", "leaf1": "gpu[01-02]"}
    assert under(layout, "rail") == {"rail-0": "gpu[01-02]", "rail-1": "gpu[01-02]"}
    assert under(layout, "spine") == {spine: "gpu[01-02],ufm"}
    leaf = layout.parts["leaf", "leaf0"]
    assert (leaf.downlink_gbit, leaf.uplink_gbit, leaf.uplink_ports, leaf.parents) == (400, 200, ["9"], [spine])


def test_an_adapter_that_is_only_numbered_names_no_device(read):
    ports = {(each.node, each.via) for each in read(fabric()).wiring if each.part in ("leaf0", "rail-0")}
    assert ports == {("gpu01", "mlx5_0"), ("gpu02", None)}


def test_leaves_that_mix_adapters_are_no_rails(read):
    assert under(read(fabric(crossed=True)), "rail") == {}


def test_lldp_of_one_node_or_of_many(read):
    lines = ["lldp.eth0.chassis.name=tor1", "lldp.eth0.port.ifname=swp1", "lldp.eth1.chassis.name=tor2"]
    lines += ["lldp.usb0.chassis.name=bmc", "lldp.usb0.chassis.Station.enabled=on"]
    assert under(read("\n".join(lines), "gpu07.lldp"), "leaf") == {"tor1": "gpu07", "tor2": "gpu07"}
    many = read("\n".join(f"{node}: {line}" for node in ("n1", "n2") for line in lines))
    assert under(many, "rail") == {"rail-eth0": "n[1-2]", "rail-eth1": "n[1-2]"}


def test_an_inventory_gives_feeds_with_sides_and_ratings(read):
    layout = read(RACKS)
    assert {(each.part, each.via) for each in layout.wiring if each.kind == "feed"} == {("p1a", "A"), ("p1b", "B")}
    assert (layout.parts["feed", "p1b"].rated_w, layout.parts["feed", "p1b"].parents) == (17_300, ["R1"])
    assert under(layout, "bmc") == {"gpu01-bmc": "gpu01", "gpu02-bmc": "gpu02"}


@pytest.mark.parametrize(
    ("name", "content"),
    [
        (
            "racks.csv",
            "\ufeffHall 2\r\n\r\nHosts;RACK;PDU A;PDU B;Feed rating (kW);CDU;BMC\r\n"
            "gpu01, gpu02;R1;p1a;p1b;17,3;cdu1;gpu[01-02]-bmc\r\n;;;;;;\r\n",
        ),
        (
            "racks.toml",
            '[racks.R1]\nnodes = ["gpu01", "gpu02"]\nFeed-A = "p1a"\nfeed_b = "p1b"\nfeed_w = "17.3 kW"\n'
            'cooling_loop = "cdu1"\nbmc = "{node}-bmc"',
        ),
    ],
)
def test_other_ways_of_writing_an_inventory_give_the_same(read, name, content):
    assert read(content, name) == read(RACKS)


def test_one_name_under_two_parents_is_two_parts(read):
    layout = read("ip,PSW,ASW,site,rack\na,P1,S1,X,R1\nb,P2,S1,Y,R1\nc,P2,S2,Y,R1")
    assert under(layout, "leaf") == {"P1/S1": "a", "P2/S1": "b", "P2/S2": "c"}
    assert under(layout, "rack") == {"X/R1": "a", "Y/R1": "b,c"}


def test_a_row_for_each_uplink_does_not_split_a_leaf(read):
    assert under(read("node,leaf,spine\na,L,S1\na,L,S2\nb,L,S1\nb,L,S2"), "leaf") == {"L": "a,b"}


def test_netbox_devices_and_power_feeds(read):
    devices = read(
        "Name,Status,Site,Rack,Role,Type,OOB IP\ng1,Active,X,R1,Server,DGX,10.0.0.1/24\nsw,,X,R1,Leaf Switch,,"
    )
    feeds = read("Name,Power panel,Rack,Type,Available power (VA)\nF1,PP2,R1,Redundant,17280")
    joined = files.with_rack_feeds({"devices": devices, "feeds": feeds})["feeds"]
    assert (under(devices, "rack"), under(devices, "bmc")) == ({"R1": "g1"}, {"10.0.0.1": "g1"})
    assert [(each.node, each.part, each.via) for each in joined.wiring] == [("g1", "PP2/F1", "B")]
    assert joined.parts["feed", "PP2/F1"].rated_w == 17_280


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("t.conf", "\nSwitchName=a Nodes=n[1-", "line 2: host list"),
        ("t.conf", "SwitchName=a Nodez=n1", "line 1: unknown key 'nodez'"),
        ("t.conf", "Include t.conf", "included twice"),
        ("t.conf", "Include %c.conf", "line 1: there is no file"),
        ("t.conf", "SwitchName=a Switches=b", "'b' is listed under another"),
        ("t.conf", "SwitchName=a Switches=b\nSwitchName=b Switches=a", "each above the other"),
        ("t.yaml", "- topology: [", "not a valid topology.yaml"),
        ("t.yaml", "- &a {topology: x}\n- *a", "no aliases"),
        ("ib.txt", fabric()[:-30], "line 14: the port's line is cut short"),
        ("r.csv", RACKS + "gpu02,R2", "line 3: gpu02 is in rack R2 here"),
        ("r.csv", RACKS + "gpu03,R1,p1a,,22000", "line 3: feed p1a is rated 22000 W here"),
        ("r.csv", "node,feed,rating\na,p,32", "line 2: the rating '32' is unclear"),
        ("r.csv", "node,bmc\nn[1-2],b1", "2 nodes have 1 BMCs"),
        ("r.csv", "Knoten,Schrank\na,b", "'Knoten', 'Schrank'"),
        ("r.csv", b"node,rack\na,S\xfcd", "line 2 is not in UTF-8"),
        ("r.toml", '[[nodes]]\nhosts = "a"\nrak = "b"', "Did you mean `rack`"),
    ],
    ids=lambda value: value[:20],
)
def test_a_broken_file_is_refused_with_the_place_and_the_cause(read, name, content, message):
    with pytest.raises(UserError, match=name) as refusal:
        read(content, name)
    assert message in str(refusal.value)
