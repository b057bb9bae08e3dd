import pytest

from sweeplab import UsageError
from sweeplab.workers.placement import GB, Machine, Request, place


def machine(gpus=0, cores=16, memory=128, card=24):
    return Machine(cores, memory * GB, (card * GB,) * gpus)


@pytest.mark.parametrize(
    ("request_", "where", "gpus", "ranks", "threads"),
    [
        (Request(), machine(cores=2), [(), ()], 1, 1),
        (Request(), machine(cores=8, memory=2), [(), ()], 1, 4),
        (Request(jobs=1), machine(cores=4), [()], 1, 4),
        (Request(devices=2), machine(cores=4), [(), ()], 2, 1),
        (Request(), machine(1), [(0,)] * 4, 1, 4),
        (Request(), machine(1, card=4), [(0,)] * 2, 1, 8),
        (Request(), machine(2, cores=4), [(0,), (1,)] * 2, 1, 1),
        (Request(), machine(8, cores=4), [(n,) for n in range(8)], 1, 1),
        (Request(devices=2), machine(8), [(0, 1), (2, 3), (4, 5), (6, 7)], 2, 2),
        (Request(devices=[1, 3]), machine(8), [(1, 3)], 2, 8),
        (Request("cpu", workers=1), machine(2), [()], 1, 8),
    ],
)
def test_placement(request_, where, gpus, ranks, threads):
    places = place(request_, where)
    assert [entry.gpus for entry in places] == gpus
    assert {(entry.ranks, entry.threads) for entry in places} == {(ranks, threads)}


@pytest.mark.parametrize(
    ("request_", "gpus"),
    [
        (Request("gpu"), 0),
        (Request(devices=0), 0),
        (Request(devices=[0]), 0),
        (Request(devices=3), 2),
        (Request(devices=[2]), 2),
    ],
)
def test_devices_that_are_not_there_are_refused(request_, gpus):
    with pytest.raises(UsageError, match="trainer"):
        place(request_, machine(gpus))
