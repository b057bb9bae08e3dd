import json
import os
import subprocess
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import sweeplab
from sweeplab.tracking.store import open_client
from tests import samples
from tests.processes import (
    COMMAND,
    all_runs,
    journal_events,
    run,
    run_json,
    started,
    wait_for,
)
from tests.servers import model_server, proxy, tracking_server

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with tracking_server(tmp_path_factory.mktemp("server")) as port:
        yield port


def test_an_outage_loses_no_metric_and_credentials_stay_out(server, reviews):
    with proxy(server) as front:
        uri = f"http://ann:hunter2@127.0.0.1:{front.server_port}"
        words = [
            "sweep",
            *reviews,
            "sweep.trials=6",
            "sweep.confirm.top=0",
            f"tracking.uri={uri}",
            "tracking.register_as=team",
            "--json",
        ]
        with started([*COMMAND, *words], stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
            wait_for(lambda: journal_events("start"))
            front.refusal = 503
            wait_for(lambda: list(Path().glob("outputs/*/result.json")))  # training went on
            front.refusal = 0
            out, error = process.communicate(timeout=120)
    assert "MLflow is behind" not in error, error[-600:]
    client = open_client(f"http://127.0.0.1:{server}")
    trials = all_runs(client, "search")
    logged = sum(len(client.get_metric_history(t.info.run_id, "val/loss")) - 1 for t in trials)
    assert (process.returncode, len(trials), logged) == (0, 6, len(journal_events("epoch")))
    stored = [file.read_bytes() for file in Path().rglob("*") if file.is_file()]
    assert not any(
        b"hunter2" in content
        for content in (*stored, (out + error + repr(all_runs(client))).encode())
    )

    expected = sweeplab.load(json.loads(out)["model"]).predict(["warm film"])
    Path("colleague").mkdir()
    env = os.environ | {"MLFLOW_TRACKING_URI": f"http://127.0.0.1:{server}"}
    assert (
        run_json("predict", "models:/team/1", "--text", "warm film", cwd="colleague", env=env)
        == expected
    )
    assert run("ui", env=env).stdout.startswith(f"http://127.0.0.1:{server}/#/compare-runs")


def test_a_server_that_refuses_us_is_found_before_the_first_trial(server, reviews):
    with proxy(server) as front:
        front.refusal = 401
        error = run(
            "sweep",
            *reviews,
            f"tracking.uri=http://ann:hunter2@127.0.0.1:{front.server_port}",
            status=2,
        ).stderr
    assert "401" in error
    assert "hunter2" not in error
    assert not journal_events("start")


def examples(kind):
    """Training data, a test file, the same rows as Python values, and as a request."""
    if kind == "text":
        samples.reviews().to_csv("a.csv", index=False)
        (rows := samples.reviews(20, 1)).to_csv("b.csv", index=False)
        return "a.csv", "b.csv", list(rows.text), {"inputs": list(rows.text)}
    if kind == "table":
        samples.houses().to_csv("a.csv", index=False)
        (rows := samples.houses(20, 1)).to_csv("b.csv", index=False)
        return "a.csv", "b.csv", rows, {"dataframe_records": rows.to_dict("records")}
    if kind == "array":
        x = np.load(samples.volumes("b.npz", rows=9))["x"]
        return samples.volumes("a.npz"), "b.npz", x, {"inputs": x.tolist()}
    files = sorted(Path(samples.photos("b", 1)).rglob("*.png"))
    pixels = [np.asarray(Image.open(file)).tolist() for file in files]
    return samples.photos("a"), "b", files, {"inputs": pixels}


@pytest.mark.parametrize("kind", ["text", "table", "image", "array"])
def test_the_cli_python_and_a_real_server_agree(kind, store, workdir):
    train, test, values, request = examples(kind)
    result = sweeplab.train(
        f"data.path={train}", f"data.test_path={test}", "embeddings=none", "trainer.max_epochs=2"
    )
    Path("elsewhere").mkdir()
    away = {"cwd": "elsewhere", "env": os.environ | {"SWEEPLAB_CACHE": "empty"}}
    scores = run_json("evaluate", result.model, workdir / test, **away)["metrics"]
    assert scores["loss"] == pytest.approx(result.metrics["test/loss"], rel=1e-5)
    expected = sweeplab.load(result.model).predict(values)
    assert run_json("predict", result.model, workdir / test, **away) == expected

    with model_server(store.download_artifacts(result.run_id, "model"), **away) as ask:
        served = ask(request)
    for ours, theirs in zip(expected, served, strict=True):
        chances = {f"probability_{name}": p for name, p in (ours["probabilities"] or {}).items()}
        assert theirs == pytest.approx({"prediction": ours["prediction"]} | chances)
