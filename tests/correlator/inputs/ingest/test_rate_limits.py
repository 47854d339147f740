from stallscope_correlator.inputs.ingest.rate_limits import BURST_S, FORGOTTEN_AFTER_S, NodeSlots, RateLimiter


def test_a_sender_gets_its_rate_and_one_burst_however_often_it_asks():
    now, taken = 0, 0
    rates = RateLimiter(mib_per_s=2, monotonic=lambda: now)
    while now < 100:
        if not (wait_s := rates.wait_s("greedy")):
            rates.charge("greedy", 2**20)
        now, taken = now + wait_s, taken + (not wait_s)
    assert taken == 2 * (100 + BURST_S)
    assert rates.wait_s("other") == 0


def test_a_place_is_free_again_when_its_node_has_long_been_silent():
    now = 0
    places = NodeSlots(most=2, monotonic=lambda: now)
    assert [*map(places.take, "abc")] == [True, True, False]
    now = FORGOTTEN_AFTER_S
    assert [*map(places.take, "ca")] == [False, True]
    now += 1
    assert [*map(places.take, "cba")] == [True, False, True]
