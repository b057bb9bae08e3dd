"""The processes of one worker on this machine."""

import os
import pickle
import shutil
import subprocess
import sys
import tempfile
import threading
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from sweeplab.training.jobs import Seat
from sweeplab.workers.placement import Place
from sweeplab.workers.process import send

_LAUNCHER_VARIABLES = ("RANK", "LOCAL_RANK", "WORLD_SIZE", "SLURM_PROCID", "SLURM_NTASKS")


@dataclass(frozen=True)
class Died:
    reason: str
    lost: bool = False  # its machine went away, which is not the trial's fault


class Group:
    """Messages from the ranks go to `deliver`, on other threads. A `Died` comes last."""

    def __init__(self, place: Place, code: Path, deliver: Callable[["Group", Any], None]) -> None:
        self.place, self._deliver = place, deliver
        self._scratch = tempfile.mkdtemp(prefix="sweeplab-") if place.ranks > 1 else ""
        self._processes = []
        for rank in range(place.ranks):
            # -P: a file in the working directory must not hide a library.
            command = [sys.executable, "-P", "-m", "sweeplab.workers.process"]
            process = subprocess.Popen(
                command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=_environment(place)
            )
            self._processes.append(process)
            seat = Seat(place.accelerator, place.threads, rank, place.ranks)
            self._send(process, (seat, str(Path(self._scratch, "rendezvous")), str(code.resolve())))
            threading.Thread(target=self._listen, args=(process,), daemon=True).start()

    def send(self, message: Any) -> None:
        """A job goes to all ranks, and the answer to an epoch to the first."""
        for process in self._processes[: 1 if isinstance(message, bool) else None]:
            self._send(process, message)

    def close(self) -> None:
        for process in self._processes:
            process.kill()
        for process in self._processes:
            process.wait()
            with suppress(OSError):
                process.stdin.close()  # type: ignore[union-attr]
        if self._scratch:
            shutil.rmtree(self._scratch, ignore_errors=True)

    def _send(self, process: subprocess.Popen[bytes], message: Any) -> None:
        assert process.stdin
        with suppress(OSError):  # its listener reports the death
            send(process.stdin, pickle.dumps(message, pickle.HIGHEST_PROTOCOL))

    def _listen(self, process: subprocess.Popen[bytes]) -> None:
        assert process.stdout
        with suppress(EOFError, pickle.UnpicklingError, OSError), process.stdout:
            while True:
                self._deliver(self, pickle.load(process.stdout))
        status = process.wait()
        cause = (
            "was killed, perhaps for lack of memory"
            if status == -9
            else f"exited with status {status}"
        )
        self._deliver(self, Died(f"The worker process died: it {cause}."))


def _environment(place: Place) -> dict[str, str]:
    env = {name: value for name, value in os.environ.items() if name not in _LAUNCHER_VARIABLES}
    for name in ("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS", "RAYON_NUM_THREADS"):
        env[name] = str(place.threads)
    visible = env.get("CUDA_VISIBLE_DEVICES")
    env["CUDA_VISIBLE_DEVICES"] = ",".join(
        visible.split(",")[n] if visible else str(n) for n in place.gpus
    )
    if loopback := {"linux": "lo", "darwin": "lo0"}.get(sys.platform):
        env |= {"GLOO_SOCKET_IFNAME": loopback, "NCCL_SOCKET_IFNAME": loopback}
    return env
