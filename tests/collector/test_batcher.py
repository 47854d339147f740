from stallscope_collector import wire
from stallscope_collector.batcher import Batcher
from stallscope_collector.tables.gpu import Gpu, GpuHolder
from stallscope_collector.wire import Stamped


def add(batcher, tick, *, shared=True, **values):
    batches = batcher.add(tick, [Stamped(tick, Gpu(gpu="GPU-a", **values))], on_shared_clock=shared)
    return [(batch.sequence, batch.tables["gpu"].times, batch.on_shared_clock) for batch in batches]


def test_batches_close_on_every_fifth_second():
    batcher = Batcher("gpu01")
    assert [batch for tick in range(4, 11) for batch in add(batcher, tick)] == [
        (0, [4, 5], True),
        (1, [6, 7, 8, 9, 10], True),
    ]
    assert batcher.close() == []


def test_a_batch_never_mixes_two_clocks():
    batcher = Batcher("gpu01")
    add(batcher, 1, shared=False)
    assert add(batcher, 95) == [(0, [1], False), (1, [95], True)]


def test_a_hard_fault_goes_at_once_but_only_when_it_is_news():
    batcher = Batcher("gpu01")
    assert add(batcher, 1, lost=1) == [(0, [1], True)]
    assert add(batcher, 2, lost=1) == []
    assert add(batcher, 3, ecc_uncorrected=1) == [(1, [2, 3], True)]


def test_each_run_has_its_own_boot():
    batches = [Batcher("gpu01").add(5, [Stamped(5, Gpu())], on_shared_clock=True)[0] for _ in range(2)]
    assert batches[0].boot != batches[1].boot


def test_rows_that_no_correlator_would_take_at_once_are_split():
    cgroups = [f"{number:05}" * 204 for number in range(17_000)]
    rows = [Stamped(5, GpuHolder(cgroup=cgroup)) for cgroup in cgroups]
    bodies = [*map(wire.encode, Batcher("gpu01").add(5, rows, on_shared_clock=True))]
    batches = [*map(wire.decode, bodies)]
    assert max(map(wire.unpacked_size, bodies)) < 2**20 < wire.LARGEST_UNPACKED < sum(map(wire.unpacked_size, bodies))
    assert [batch.sequence for batch in batches] == [*range(len(batches))]
    assert [cgroup for batch in batches for cgroup in batch.tables["gpu_holder"].labels["cgroup"]] == cgroups
