import asyncio
import threading

from stallscope_collector.thread_pool import DaemonThreadPool


async def test_jobs_that_do_not_block_run_in_order_on_one_thread():
    workers, done = DaemonThreadPool(), []
    jobs = [lambda n=n: done.append((n, threading.current_thread())) for n in range(3)]
    assert await workers.start_in_turn(jobs, timeout_s=60) == []
    assert await workers.start_in_turn(jobs, timeout_s=60) == []
    assert done == [(n, done[0][1]) for n in (0, 1, 2, 0, 1, 2)]


async def test_jobs_behind_blocked_ones_are_not_held_up_and_each_runs_once():
    done, all_begun = [], threading.Barrier(8, timeout=60)
    jobs = [lambda: done.append(all_begun.wait())] * 8
    await asyncio.gather(*await DaemonThreadPool().start_in_turn(jobs, timeout_s=0.01))
    assert sorted(done) == list(range(8))
