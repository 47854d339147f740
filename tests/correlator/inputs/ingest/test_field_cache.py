import pytest

from stallscope_collector import wire
from stallscope_correlator.inputs.ingest import field_cache
from stallscope_correlator.inputs.ingest.field_cache import KEPT_S, FieldCache

NOW = 1_790_000_000


def body(times=(NOW, NOW + 1)):
    return wire.encode(wire.Batch("a", "b", 0, {"gpu": wire.Block(list(times), {"gpu": ["x", None]}, [], b"")}))


def labels(cache, now):
    return cache.decode(body(), now).tables["gpu"].labels


def test_it_gives_the_same_batches():
    cache = FieldCache()
    assert [cache.decode(body(), NOW) for _ in range(2)] == [wire.decode(body())] * 2


def test_labels_are_kept_for_as_long_as_batches_repeat_them():
    first = labels(cache := FieldCache(), NOW)
    assert all(labels(cache, NOW + period * KEPT_S) is first for period in range(4))
    cache.decode(wire.encode(wire.Batch("a", "b", 0, {})), NOW + 4 * KEPT_S)
    assert labels(cache, NOW + 5 * KEPT_S) is not first


@pytest.mark.parametrize("limit", ["LARGEST_FIELD", "MOST_BYTES"])
def test_nothing_is_kept_beyond_a_limit(monkeypatch, limit):
    monkeypatch.setattr(field_cache, limit, 5)
    cache = FieldCache()
    assert labels(cache, NOW) is not labels(cache, NOW)


def test_known_labels_must_still_fit_their_block():
    labels(cache := FieldCache(), NOW)
    with pytest.raises(wire.MalformedBatchError, match="not every column has 1 rows"):
        cache.decode(body([NOW]), NOW)
