from hypothesis import given

from stallscope_collector.sources.storage.weka import Weka
from tests.collector.nodes import START, Node
from tests.collector.sources.storage.mount_lines import MOUNTINFO, assert_no_fault, dropped, mounted
from tests.support.damage import damaged

FILES = {MOUNTINFO: mounted(5, "/weka", "wekafs", "default"), "/proc/sys/kernel/hostname": "gpu01.example.org\n"}


def page(node_id=1, host="gpu01", category="ops", minute=None, **stats):
    labels = f'cluster="c",host_name="{host}",node_id="{node_id}",category="{category}"'
    stamp = "" if minute is None else f" {(START + 60 * minute) * 1000}"
    return "".join(f'weka_stats{{{labels},stat="{stat}"}} {value}{stamp}\n' for stat, value in stats.items())


def weka(text, files=FILES):
    return Node(Weka).tick(files, answers={"pages": {"http://localhost:8150/metrics": text}})


def test_this_hosts_rates_become_a_minutes_counts():
    own = page(READS=100, READ_LATENCY=500, READ_BYTES=2048, WRITES=0) + page(2, WRITES=10, WRITE_LATENCY=2000)
    assert weka(own + page(category="ops_driver", READS=7) + page(3, "gpu011", READS=9)).table("mount") == [
        {"file_system": "wekafs", "fs_type": "wekafs", "mount_point": "/weka", "server": "c", "interval_ms": 60_000}
        | {"operations": 6600, "read_kib": 120, "wait_ms": 4200}
    ]


def minutes(*pages):
    """The operations that are booked from each page, read a minute apart."""
    node = Node(Weka)
    for text in pages:
        node.tick(FILES, answers={"pages": {"http://localhost:8150/metrics": text}}, after_s=60 if node.rows else 1)
        yield node.column("mount", "operations"), node.health("weka").status


def test_only_the_newest_minute_counts_and_only_once():
    text = page(minute=-1, READS=2) + page(minute=-4, READS=1000, WRITES=7)
    assert list(minutes(text, text)) == [([120], "ok"), ([], "ok")]


def test_a_client_that_has_stalled_is_not_shown_as_busy():
    other = page(host="gpu02", minute=-1, READS=5)
    later = page(host="gpu02", minute=0, READS=5)
    assert list(minutes(page(minute=-4, READS=1000) + other, later)) == [([0], "ok"), ([0], "ok")]


def test_an_exporter_that_is_behind_or_has_no_ops_gives_no_zeros():
    assert list(minutes(page(minute=-9, READS=1000))) == [([], "limited")]
    assert list(minutes(page(category="cpu", minute=-1, CPU_UTILIZATION=3))) == [([], "limited")]


def test_no_exporter_is_asked_without_a_mount_or_a_url():
    assert weka(page(READS=1), files={}).health("weka").status == "absent"
    node = Node(Weka, weka={"url": "http://127.0.0.1:1/m", "host_name": "w7"})
    node.tick(answers={"pages": {"http://127.0.0.1:1/m": page(host="w7", READS=1)}})
    assert node.column("mount", "operations") == [60]


def test_it_says_which_option_is_missing():
    assert "set url" in Node(Weka).tick(FILES).health("weka").detail
    assert "set host_name" in weka(page(host="other", READS=1)).health("weka").detail


def test_damaged_values_are_counted():
    assert dropped(weka(page(READS=1, WRITES="x", READ_BYTES="1e308"))) == 2


@given(damaged(page(2, READS=5, READ_LATENCY=3)))
def test_damage_costs_only_its_own_line(text):
    node = weka(f"{text}\n{page(READ_BYTES=1024)}")
    assert_no_fault(node, "weka")
    assert node.column("mount", "read_kib") == [60]
