"""Whatever befalls the spool, each batch is delivered as it was, or counted as lost."""

from pathlib import Path
from tempfile import TemporaryDirectory

from hypothesis import given
from hypothesis import strategies as st

from stallscope_collector import wire
from stallscope_collector.spool import BLOCK_BYTES, Spool
from tests.collector.batches import batch

SPLICES = st.tuples(st.integers(0, 7), st.integers(0, 400), st.sampled_from([0, 1, 4, 1000]), st.binary(max_size=8))
STRANGERS = st.sampled_from(["7.batch", "².batch", "٩.batch", "-1.batch", ".batch", "9" * 200 + ".batch", "refused"])


@given(st.lists(SPLICES, max_size=8), st.sets(STRANGERS), st.booleans(), st.integers(1, 12))
def test_damage_and_strange_files_cost_only_the_batches_that_they_touch(splices, strangers, as_folders, room):
    with TemporaryDirectory() as scratch:
        folder = Path(scratch)
        paths = [folder / f"{sequence + 1:012}.batch" for sequence in range(8)]
        for sequence, path in enumerate(paths):
            path.write_bytes(wire.encode(batch(sequence)))
        for which, at, length, junk in splices:
            whole = paths[which].read_bytes()
            paths[which].write_bytes(whole[:at] + junk + whole[at + length :])
        for name in strangers:
            (folder / name).mkdir() if as_folders else (folder / name).write_text("not a batch")

        spool, delivered = Spool(folder, room * BLOCK_BYTES), []
        spool.add(batch(8))
        while ends := spool.ends():
            if found := spool.read(ends[1]):
                delivered.append(found)
                spool.remove(ends[1])
        assert all((folder / name).exists() for name in strangers)

    sequences = [each.sequence for each in delivered]
    assert delivered == [batch(sequence) for sequence in sorted(set(sequences), reverse=True)]
    assert (len(delivered) + spool.lost.total(), spool.size_bytes) == (9, 0)
    assert set(range(9)[-room:]) - {which for which, *_ in splices} <= set(sequences)
