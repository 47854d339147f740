import polars as pl
from msgspec.structs import replace

from stallscope_correlator.store.compaction import LARGEST_MERGED_ROWS, compact
from stallscope_correlator.store.query import open_views
from stallscope_correlator.store.writer import open_store


def test_small_files_are_merged_in_tiers_and_no_row_changes(tmp_path):
    with open_store(tmp_path) as store:
        for second in range(160):
            with store.change() as change:
                change.append("tcp", pl.DataFrame({"time": second, "node": ["b", "a"], "retransmits": [second, None]}))
            compact(store)
        tiers = sorted((file.merges, file.first, file.last) for file in store.manifest.files)

    assert tiers == [*((0, second, second) for second in range(156, 160)), (1, 144, 155), (2, 0, 143)]
    assert len(list(tmp_path.rglob("*.parquet"))) == 6
    with open_views(tmp_path) as views:
        rows = views.sql("SELECT epoch(time), node, retransmits FROM tcp ORDER BY ALL").fetchall()
    assert rows == [row for second in range(160) for row in ((second, "a", None), (second, "b", second))]


def test_large_files_merge_in_fewer_and_each_device_comes_out_in_order(tmp_path):
    with open_store(tmp_path) as store:
        with store.change() as change:
            for second in range(5):
                change.append("nic", pl.DataFrame({"time": second, "node": [*"bba"], "interface": ["x", None, "y"]}))
            change.manifest.files = [replace(file, rows=LARGEST_MERGED_ROWS // 3) for file in change.manifest.files]
        compact(store)
        *left, merged = store.manifest.files
        rows = store.snapshot().scan(merged).select("node", "interface", pl.col("time").dt.epoch("s")).collect().rows()
    assert [file.first for file in left] == [3, 4]
    assert rows == [(*device, second) for device in (("a", "y"), ("b", None), ("b", "x")) for second in range(3)]
