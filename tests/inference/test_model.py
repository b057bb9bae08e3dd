import csv
import json
import shutil
from pathlib import Path

import pandas as pd
import pytest

import sweeplab
from tests import samples

TEXTS = ["the film is warm, funny", "007", "NA", "味道很好", "a dull and slow story"]


@pytest.fixture
def model(reviews, store):
    samples.reviews(labels=("差", "=好")).to_csv("reviews.csv", index=False)
    return sweeplab.train(reviews, "optimizer.lr=0.03").model


def test_predictions_agree_across_files_and_interfaces(cli, model):
    expected = sweeplab.load(model).predict(TEXTS)
    rows = pd.DataFrame({"id": range(5), "Text": TEXTS})
    rows.to_csv("a.csv", index=False)
    rows.to_csv("b.csv", index=False, sep=";", encoding="utf-16")
    rows.to_json("c.jsonl", orient="records", lines=True)
    rows.to_excel("d.xlsx", index=False)
    Path("e.txt").write_text("\n".join(TEXTS), "utf-8")
    rows[["Text"]].to_csv("f.csv", index=False, header=False)
    for words in (
        ["a.csv"],
        ["b.csv"],
        ["c.jsonl"],
        ["d.xlsx"],
        ["e.txt"],
        ["f.csv"],
        ["--text", *TEXTS],
    ):
        assert json.loads(cli("predict", model, *words, "--json")[1]) == expected, words


def test_the_csv_keeps_order_and_count_and_opens_in_excel(cli, model, monkeypatch):
    monkeypatch.setattr("sweeplab.data.sources.tables.PART_ROWS", 4)
    texts = [*TEXTS, "", "=1+1", "-2", "@SUM(A1)", "two\nlines"]
    pd.DataFrame({"id": range(10), "text": texts}).to_csv("in.csv", index=False)
    assert cli("predict", model, "in.csv", "--output", "out.csv")[0] == 0
    assert Path("out.csv").read_bytes().startswith(b"\xef\xbb\xbf")
    with Path("out.csv").open(encoding="utf-8-sig", newline="") as file:
        rows = list(csv.DictReader(file))
    assert [row["text"] for row in rows] == [f"'{t}" if t[:1] in ("=", "@") else t for t in texts]
    assert {row["prediction"] for row in rows} == {"差", "'=好"}
    assert cli("predict", model, "in.csv", "--output", "out.jsonl")[0] == 0
    assert pd.read_json("out.jsonl", lines=True).shape == (10, 2)
    assert cli("predict", model, "in.csv", "--output", "in.csv")[0] == 2
    Path("ragged.csv").write_text("id,text\n" + "1,warm, funny\n2,dull\n" * 9)
    assert cli("predict", model, "ragged.csv")[0] == 2
    assert "no labels" in cli("evaluate", model, "in.csv")[2]


def test_a_model_outlives_its_data_cache_and_study(model, monkeypatch):
    expected = sweeplab.load(model).predict(TEXTS)
    shutil.move(model, "kept")
    shutil.rmtree("outputs")
    Path("reviews.csv").unlink()
    monkeypatch.setenv("SWEEPLAB_CACHE", "nowhere")
    assert sweeplab.load("kept").predict(TEXTS) == expected


def test_a_damaged_newer_or_tampered_folder_is_refused(model):
    def refusal(change):
        copy = Path(shutil.copytree(model, "copy", dirs_exist_ok=True))
        manifest = json.loads((copy / "model.json").read_bytes())
        change(copy, manifest)
        (copy / "model.json").write_text(json.dumps(manifest))
        with pytest.raises(sweeplab.UsageError) as error:
            sweeplab.load(copy)
        return str(error.value)

    assert "has changed" in refusal(lambda f, m: (f / "weights.safetensors").write_bytes(b"cut"))
    assert "is missing" in refusal(lambda f, m: (f / "encoder/tokenizer.json").unlink())
    assert "Upgrade" in refusal(lambda f, m: m.update(format=99))
    assert "damaged" in refusal(lambda f, m: m.pop("spec"))
    planted = {"_target_": "os.mkdir", "path": "planted"}
    assert "allow-code" in refusal(lambda f, m: m["config"].update(model=planted))
    assert "damaged" in refusal(lambda f, m: m["config"]["model"].update(activation=planted))
    assert not Path("planted").exists()


def test_the_logged_model_is_registered_and_loads_by_uri(reviews, store, workdir):
    import mlflow

    result = sweeplab.train(reviews, "tracking.register_as=moods")
    expected = sweeplab.load(result.model).predict(TEXTS)
    for uri in (f"runs:/{result.run_id}/model", "models:/moods/1", result.model.parent.name):
        assert sweeplab.load(uri).predict(TEXTS) == expected
    logged = store.download_artifacts(result.run_id, "model")
    served = mlflow.pyfunc.load_model(logged).predict(TEXTS)
    assert list(served.probability_good) == [row["probabilities"]["good"] for row in expected]
    requirements = Path(logged, "requirements.txt").read_text()
    assert "sweeplab" not in requirements
    assert "+" not in requirements
