"""MLflow's dashboard in its light configuration, on loopback."""

import json
import os
import shutil
import socket
import subprocess
import sys
import tempfile
import time
import urllib.request
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from urllib.parse import quote

import psutil

from sweeplab.errors import UsageError, WorkFailed
from sweeplab.studies.leaderboard import ranked
from sweeplab.studies.study import Study
from sweeplab.tracking.mirror import links_of

HOST = "127.0.0.1"
_COMPARED, _START_SECONDS = 10, 120


def link(base: str, study: Study | None) -> str:
    """To the compare view of the study's top trials."""
    links = links_of(study.folder) if study else {}
    runs = (
        [links["runs"].get(str(trial.id)) for trial in ranked(study)[:_COMPARED]]
        if study and links
        else []
    )
    if not any(runs):
        return base
    lists = (list(filter(None, runs)), [links["experiment_id"]])
    chosen, experiments = (quote(json.dumps(ids, separators=(",", ":"))) for ids in lists)
    query = f"runs={chosen}&experiments={experiments}&workflowType=machine_learning"
    return f"{base.rstrip('/')}/#/compare-runs?{query}"


@contextmanager
def serving(uri: str, port: int) -> Iterator[subprocess.Popen[bytes]]:
    with socket.socket() as probe:
        if os.name == "posix":  # a port that was just closed is free
            probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        try:
            probe.bind((HOST, port))
        except (OSError, OverflowError) as error:
            raise UsageError(
                f"Port {port} is in use or not allowed ({error}). Choose another with --port."
            ) from None
    # MLflow contacts the Docker daemon at start if it finds `docker`.
    path = [folder for folder in os.get_exec_path() if not shutil.which("docker", path=folder)]
    env = os.environ | {
        "PATH": os.pathsep.join(path),
        "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false",
    }
    env |= {"MLFLOW_BACKEND_STORE_URI": uri}  # and not an argument, which other users could read
    command = [
        sys.executable,
        "-P",
        "-m",
        "mlflow",
        "server",
        "--host",
        HOST,
        "--port",
        str(port),
        "--workers",
        "1",
    ]
    with tempfile.TemporaryFile() as log:
        server = subprocess.Popen(
            command, env=env, stdin=subprocess.DEVNULL, stdout=log, stderr=log
        )
        try:
            if not _answers(server, port):
                log.seek(0)
                raise WorkFailed(
                    f"MLflow's server did not start:\n{log.read().decode(errors='replace')[-1500:]}"
                )
            yield server
        finally:
            _stop(server)


def _answers(server: subprocess.Popen[bytes], port: int) -> bool:
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    deadline = time.monotonic() + _START_SECONDS
    while server.poll() is None and time.monotonic() < deadline:
        with suppress(OSError), direct.open(f"http://{HOST}:{port}/health", timeout=2):
            return True
        time.sleep(0.2)
    return False


def _stop(server: subprocess.Popen[bytes]) -> None:
    with suppress(psutil.NoSuchProcess):
        root = psutil.Process(server.pid)
        family = [*root.children(recursive=True), root]
        for process in family:
            with suppress(psutil.NoSuchProcess):
                process.terminate()
        for process in psutil.wait_procs(family, timeout=3)[1]:
            with suppress(psutil.NoSuchProcess):
                process.kill()  # an open browser tab can hold it up
        psutil.wait_procs(family, timeout=3)
