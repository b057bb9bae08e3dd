"""Runs what the docs show: `sh` and `python` blocks, after writing the files that they present."""

import re
import shlex
from pathlib import Path

import pytest

from tests import samples

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
BLOCK = re.compile(r"^```(sh|python|yaml)\n(.*?)^```", re.S | re.M)


@pytest.mark.parametrize(
    "page", [p for p in PAGES if BLOCK.search(p.read_text("utf-8"))], ids=lambda p: p.name
)
def test_the_examples_run(page, cli, inline, store, encoder, monkeypatch):
    monkeypatch.setattr("sweeplab.data.vectors.choose.ENGLISH", str(encoder))  # no download
    samples.reviews(120).to_csv("reviews.csv", index=False)
    samples.houses().to_csv("houses.csv", index=False)
    if page.name == "results.md":
        assert cli("sweep", "dnn", "sweep.trials=1", "sweep.confirm.top=0")[0] == 0
    for language, code in BLOCK.findall(page.read_text("utf-8")):
        if named := re.match(r"# (\S+\.(?:py|yaml))\n", code):
            Path(named[1]).parent.mkdir(parents=True, exist_ok=True)
            Path(named[1]).write_text(code)
        elif language == "yaml":
            Path("sweep.yaml").write_text(code)
            assert cli("sweep", "sweep.yaml", "data.path=reviews.csv", "--dry-run")[0] == 0
        elif language == "python":
            exec(code, {})
        else:
            for program, *words in (shlex.split(line, comments=True) for line in code.splitlines()):
                if program == "make":
                    assert f"\n{words[0]}:" in (ROOT / "Makefile").read_text()
                else:
                    status, _, error = cli(*words)
                    assert status == 0, error


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target in re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text("utf-8")):
        assert (page.parent / target).exists()
