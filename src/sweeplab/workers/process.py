"""A worker process: `python -m sweeplab.workers.process`, with pickles on stdin and stdout."""

import os
import pickle
import queue
import signal
import sys
import threading
from pathlib import Path
from typing import IO, Any

READY = "ready"


def send(pipe: IO[bytes], message: Any) -> None:
    pickle.dump(message, pipe, pickle.HIGHEST_PROTOCOL)
    pipe.flush()


def _listen(pipe: IO[bytes], inbox: queue.SimpleQueue[bytes]) -> None:
    """Ends the process as soon as the coordinator is gone, whatever it is doing."""
    try:
        while True:
            inbox.put(pickle.load(pipe))  # bytes, so that this thread imports nothing
    finally:
        os._exit(0)


def main() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the coordinator decides what Ctrl-C means
    inbox: queue.SimpleQueue[bytes] = queue.SimpleQueue()
    # The pipes move aside, so that a model's `print` or `input` cannot touch them.
    incoming, outgoing = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    threading.Thread(target=_listen, args=(incoming, inbox), daemon=True).start()

    import gc

    gc.disable()  # collecting while the libraries load costs a fifth of the start-up
    import torch

    from sweeplab.inference.own_code import make_importable
    from sweeplab.training.execute import execute
    from sweeplab.training.jobs import Epoch, Event, Fit

    gc.freeze()
    gc.enable()
    seat, rendezvous, code = pickle.loads(inbox.get())
    make_importable(Path(code))
    if seat.ranks > 1:
        if seat.accelerator == "cuda":
            torch.cuda.set_device(seat.rank)
        backend = "nccl" if seat.accelerator == "cuda" and sys.platform == "linux" else "gloo"
        store = torch.distributed.FileStore(rendezvous, seat.ranks)  # TCP would listen everywhere
        torch.distributed.init_process_group(
            backend, store=store, rank=seat.rank, world_size=seat.ranks
        )

    def emit(event: Event) -> bool:
        send(outgoing, event)
        return isinstance(event, Epoch) and pickle.loads(inbox.get())

    if not seat.rank:
        send(outgoing, READY)
    while True:
        job = pickle.loads(inbox.get())
        if seat.rank and not isinstance(job, Fit):
            continue
        outcome = execute(job, seat, emit)
        if not seat.rank or outcome.state == "failed":
            send(outgoing, outcome)
        del outcome
        gc.collect()  # a Trainer and its network refer to each other


if __name__ == "__main__":
    main()
