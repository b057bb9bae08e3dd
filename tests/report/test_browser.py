import shutil
import signal
import subprocess

import psutil
import pytest

import sweeplab
from tests import samples
from tests.processes import COMMAND, free_port, gone, run, started

pytestmark = pytest.mark.browser
HOSTILE = "<script>alert(1)</script>"
# Chromium may resolve no name, so that nothing it does in the background leaves the machine.
FLAGS = [
    "--disable-quic",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]


@pytest.fixture
def page():
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=FLAGS)
        yield browser.new_page(viewport={"width": 1400, "height": 1000})
        browser.close()


@pytest.fixture
def result(reviews, inline, store):
    rows = samples.reviews(labels=(HOSTILE, "好评 $x$"))
    rows.assign(text=rows.text + " <img src=x onerror=alert(1)>").to_csv("reviews.csv", index=False)
    return sweeplab.sweep(reviews, "sweep.trials=4", "sweep.confirm.seeds=1")


def test_the_printed_link_opens_the_trials_in_parallel_coordinates(result, page):
    port = free_port()
    with started([*COMMAND, "ui", "--port", port], stdout=subprocess.PIPE) as ui:
        page.goto(ui.stdout.readline().strip())
        page.locator(".parcoords").first.wait_for(state="attached", timeout=90_000)
        assert "val/accuracy" in page.locator(".parcoords .axis-title").all_text_contents()
        assert all(name in page.inner_text("body") for name in result.trials.trial)
        assert f"Port {port} is in use" in run("ui", "--port", port, status=2).stderr
        family = psutil.Process(ui.pid).children(recursive=True)
        ui.send_signal(signal.SIGINT)
        assert ui.wait(15) == 130
        assert gone(family)


def test_the_report_is_self_contained_and_shows_labels_as_text(result, page):
    troubles, address = [], result.report.as_uri()
    page.on("console", lambda message: troubles.append(message.text))
    page.on("pageerror", troubles.append)
    page.on("dialog", troubles.append)
    page.on("request", lambda request: request.url == address or troubles.append(request.url))
    page.goto(address)
    assert troubles == []
    assert HOSTILE in page.inner_text("body")
    assert (
        page.locator("svg.matrix text").all_text_contents()[:4] == [HOSTILE] * 2 + ["好评 $x$"] * 2
    )
    assert page.locator("script, img[src=x]").count() == 0
