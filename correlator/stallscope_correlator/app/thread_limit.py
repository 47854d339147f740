"""How many threads polars gets in a running correlator."""

import os

VARIABLE, MOST_THREADS = "POLARS_MAX_THREADS", 4


def thread_limit() -> dict[str, str]:
    """For the environment, which polars reads when it is imported.

    Ingest, analysis and housekeeping already run side by side, on small frames. To split each among all cores as well
    costs CPU time, and memory for each thread.
    """
    threads = min(max(len(os.sched_getaffinity(0)) // 2, 1), MOST_THREADS)
    return {VARIABLE: os.environ.get(VARIABLE, str(threads))}
