"""A TCP proxy between an agent and its correlator, which fails on request."""

import selectors
import socket
import socketserver
import threading
from collections import Counter
from contextlib import contextmanager, suppress


class Link(socketserver.ThreadingTCPServer):
    daemon_threads = True

    def __init__(self, far_port):
        super().__init__(("127.0.0.1", 0), _Connection)
        self.far_port = far_port
        self.url = f"http://127.0.0.1:{self.server_address[1]}"
        self.fault = None
        """`down` closes connections, `cut` does so halfway through a request, and `mute` at the reply to a batch."""
        self.flowing = threading.Event()
        """While it is clear, bytes are held up without a word to either end."""
        self.flowing.set()
        self.struck = Counter()


class _Connection(socketserver.BaseRequestHandler):
    def handle(self):
        link, near, is_batch = self.server, self.request, False
        with (
            suppress(OSError),
            socket.create_connection(("127.0.0.1", link.far_port)) as far,
            selectors.DefaultSelector() as ends,
        ):
            for end in (near, far):
                end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
                ends.register(end, selectors.EVENT_READ)
            while data := (source := ends.select()[0][0].fileobj).recv(2**16):
                is_batch |= data.startswith(b"POST")
                link.struck["held"] += not link.flowing.is_set()
                link.flowing.wait()
                match link.fault:
                    case "cut" if source is near and is_batch:
                        far.sendall(data[:-20])
                    case "mute" if source is far and is_batch:
                        pass
                    case "down":
                        pass
                    case _:
                        (far if source is near else near).sendall(data)
                        continue
                link.struck[link.fault] += 1
                return


@contextmanager
def linking(far_port):
    with Link(far_port) as link:
        threading.Thread(target=link.serve_forever, args=(0.05,), daemon=True).start()
        try:
            yield link
        finally:
            link.flowing.set()
            link.shutdown()
