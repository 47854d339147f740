"""object_store ADDRESS: serves objects over HTTP. While it is slow, each answer begins late and arrives in parts."""

import sys
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests.live.job.slowness import Slowness

PORT = 9000
PARTS, PART = 4, bytes(64 * 1024)


def main(address):
    slowness = Slowness(0.25)

    class Handler(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"
        disable_nagle_algorithm = True

        def do_GET(self):
            slowness.delay()
            self.send_response_only(200)
            self.send_header("Content-Length", PARTS * len(PART))
            self.end_headers()
            for _ in range(PARTS):
                slowness.delay()
                self.wfile.write(PART)

    with ThreadingHTTPServer((address, PORT), Handler) as server:
        print("listening", flush=True)
        server.serve_forever()


if __name__ == "__main__":
    main(sys.argv[1])
