"""Real processes for tests: commands, servers, and waiting on them."""

import json
import socket
import subprocess
import sys
import time
import urllib.request
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil

COMMAND = [sys.executable, "-m", "sweeplab"]


def run(*words, status=0, **options):
    done = subprocess.run(
        [*COMMAND, *map(str, words)], capture_output=True, text=True, timeout=300, **options
    )
    assert done.returncode == status, done.stderr
    return done


def run_json(*words, **options):
    return json.loads(run(*words, "--json", **options).stdout)


@contextmanager
def started(command, **options):
    """Ends the process, and any that it started, on the way out."""
    process = subprocess.Popen(list(map(str, command)), text=True, **options)
    try:
        yield process
    finally:
        with suppress(psutil.NoSuchProcess):
            for member in [*psutil.Process(process.pid).children(recursive=True), process]:
                with suppress(psutil.NoSuchProcess):
                    member.kill()
        process.wait()


def wait_for(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.02)
    return found


def gone(processes):
    def ended(process):
        try:
            return process.status() == psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return True

    return all(map(ended, processes))


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def answers(url):
    with suppress(OSError), urllib.request.urlopen(url, timeout=2):
        return True
    return False


def journal_events(event):
    lines = [
        line
        for file in Path("outputs").glob("*/journal.jsonl")
        for line in file.read_text().split("\n")[:-1]
    ]
    return [record for record in map(json.loads, lines) if record["event"] == event]


def all_runs(client, stage=None):
    runs = client.search_runs([e.experiment_id for e in client.search_experiments()])
    return [run for run in runs if stage in (None, run.data.tags.get("sweeplab.stage"))]
