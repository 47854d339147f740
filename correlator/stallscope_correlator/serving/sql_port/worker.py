"""The main program of a worker process. It reads requests from standard input until that closes."""

import os
import sys
from pathlib import Path
from queue import SimpleQueue
from threading import Thread
from typing import TYPE_CHECKING

import msgspec

from stallscope_correlator.serving.sql_port import sandbox, worker_messages
from stallscope_correlator.serving.sql_port.worker_messages import Interrupt, ManifestUpdate, Request, WorkerSetup

if TYPE_CHECKING:
    from stallscope_correlator.serving.sql_port.engine import QueryEngine


def main(setup: WorkerSetup) -> None:
    replies = os.fdopen(os.dup(sys.stdout.fileno()), "wb")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())  # Whatever a library prints must not look like a reply.
    sandbox.enter(Path(setup.tables), Path(setup.scratch))
    from stallscope_correlator.serving.sql_port.engine import QueryEngine  # Importing DuckDB and polars starts threads.

    engine = QueryEngine(setup)
    requests: SimpleQueue[Request] = SimpleQueue()
    Thread(target=_listen, args=(engine, requests), daemon=True).start()
    sandbox.limit_growth(setup.memory_mb)
    while True:
        for reply in engine.answer(requests.get()):
            replies.write(worker_messages.frame(reply))
            replies.flush()


def _listen(engine: "QueryEngine", requests: SimpleQueue[Request]) -> None:
    """Messages are taken in turn, so a late interruption never reaches the next query."""
    decoder = msgspec.msgpack.Decoder(worker_messages.ToWorker)
    try:
        while size := int.from_bytes(sys.stdin.buffer.read(4)):
            match decoder.decode(sys.stdin.buffer.read(size)):
                case ManifestUpdate(manifest):
                    engine.follow(manifest)
                case Request() as request:
                    engine.interrupted = False
                    requests.put(request)
                case Interrupt():
                    engine.interrupt()
    finally:
        os._exit(0)  # Even in mid-query: nobody is left to read the answer.


if __name__ == "__main__":
    main(msgspec.json.decode(sys.argv[1], type=WorkerSetup))
