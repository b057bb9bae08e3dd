"""Real MLflow servers, and a proxy that can be slow, down or refusing."""

import http.client
import json
import os
import sys
import threading
import time
import urllib.request
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from unittest import mock

from sweeplab.tracking.dashboard import serving
from tests.processes import answers, free_port, started, wait_for


@contextmanager
def tracking_server(folder):
    port = free_port()
    with (
        mock.patch.dict(os.environ, MLFLOW_ARTIFACTS_DESTINATION=str(folder / "artifacts")),
        serving(f"sqlite:///{folder / 'server.db'}", port),
    ):
        yield port


@contextmanager
def model_server(folder, env=os.environ, **options):
    """`mlflow models serve`, as a function from a request to its predictions."""
    url = f"http://127.0.0.1:{(port := free_port())}"
    serve = ["models", "serve", "-m", folder, "-p", port, "--env-manager", "local"]
    env = env | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{env['PATH']}"}

    def ask(request):
        body, headers = json.dumps(request).encode(), {"Content-Type": "application/json"}
        with urllib.request.urlopen(
            urllib.request.Request(f"{url}/invocations", body, headers)
        ) as answer:
            return json.load(answer)["predictions"]

    with started([sys.executable, "-m", "mlflow", *serve], env=env, **options):
        wait_for(lambda: answers(f"{url}/ping"))
        yield ask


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
