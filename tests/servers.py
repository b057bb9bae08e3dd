"""A real MLflow server, and a proxy in front of it that can be slow, down or refusing."""

import http.client
import threading
import time
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from sweeplab.tracking.dashboard import serving
from tests.processes import free_port


@contextmanager
def tracking_server(folder):
    import os
    from unittest import mock

    port = free_port()
    with (
        mock.patch.dict(os.environ, MLFLOW_ARTIFACTS_DESTINATION=str(folder / "artifacts")),
        serving(f"sqlite:///{folder / 'server.db'}", port),
    ):
        yield port


class _Forward(BaseHTTPRequestHandler):
    def do_GET(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        time.sleep(self.server.delay)
        status, kind, content = self.server.refusal, "text/plain", b"no"
        if not status:
            upstream = http.client.HTTPConnection("127.0.0.1", self.server.upstream)
            upstream.request(self.command, self.path, body, dict(self.headers))
            answer = upstream.getresponse()
            status, kind, content = (
                answer.status,
                answer.getheader("Content-Type", kind),
                answer.read(),
            )
            upstream.close()
        self.send_response(status)
        self.send_header("Content-Type", kind)
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        self.wfile.write(content)

    do_POST = do_PUT = do_PATCH = do_DELETE = do_GET

    def log_message(self, *_):
        pass


@contextmanager
def proxy(upstream, delay=0.0):
    """Set `refusal` on it to an HTTP status, and back to 0."""
    with ThreadingHTTPServer(("127.0.0.1", 0), _Forward) as server:
        server.upstream, server.delay, server.refusal = upstream, delay, 0
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
