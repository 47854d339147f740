import errno

import pytest

from stallscope_collector.machine.recording import Header, Tick
from stallscope_collector.machine.replay import ReplayMachine


def test_a_tick_lies_over_the_header():
    header = Header(version=1, host="a", gpus=[{"x": 1, "y": 1}], files={"/a/b/c": "1", "/a/d": "1", "/e": "1"})
    tick = Tick(time_ns=10**18, gpus=[{"y": 2}], files={"/a/d": "2"}, file_errors={"/e": errno.EACCES})
    machine = ReplayMachine(header, tick)
    assert machine.nvml(0, ["x", "y", "z"]) == {"x": 1, "y": 2, "z": {"error": 3}}
    assert (machine.read("/a/b/c"), machine.read("/a/d"), machine.folders("/a")) == ("1", "2", ["b"])
    with pytest.raises(PermissionError):
        machine.read("/e")
    with pytest.raises(FileNotFoundError):
        machine.read("/f")


def test_a_folder_holds_nothing_of_those_whose_names_begin_with_its_own():
    paths = "/proc/12/io", "/proc/1/stat", "/proc/1.old/stat", "/proc/10", "/proc/1/task/1/stat"
    machine = ReplayMachine(Header(version=1, host="a"), Tick(time_ns=10**18, files=dict.fromkeys(paths, "")))
    assert machine.entries("/proc/1") == ["stat", "task"]
    assert machine.folders("/") == ["proc"]
    with pytest.raises(FileNotFoundError):
        machine.entries("/pro")
