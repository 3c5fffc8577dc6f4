"""Steering a run from the dashboard, in Chromium."""

import http.client
import json
import re
import threading
import urllib.parse
from pathlib import Path

import pytest
from playwright.sync_api import expect

import stretto
from browser import NASTY, rows
from stretto import tune
from support import epochs_left, report_with_state, touch, wait_until

pytestmark = pytest.mark.browser


@pytest.fixture
def live_run(sweep, tmp_path):
    """A live run of 4 trials on 2 GPUs. The file "after1" allows epoch 2, and "go" ends them."""

    def learn(config):
        for epoch in epochs_left(10**9):
            report_with_state({"loss": config["x"]}, epoch)
            allowed = [tmp_path / f"after{epoch}", tmp_path / "go"]
            wait_until(lambda allowed=allowed: any(map(Path.exists, allowed)))
            if (tmp_path / "go").exists():
                return

    stretto.init(num_cpus=2, num_gpus=2)
    models = [
        {"family": "rf", "depth": tune.randint(1, 9)},
        {"family": "svm", "C": tune.uniform(0, 1)},
    ]
    space = {"x": tune.uniform(0, 1), "model": tune.choice(models)}
    options = {"metric": "loss", "mode": "min", "num_samples": 4, "verbose": 0}
    driver = threading.Thread(
        target=sweep, args=[tune.with_resources(learn, {"gpu": 1}), space], kwargs=options
    )
    driver.start()
    try:
        wait_until(lambda: tune.Tuner.can_restore("run"))
        wait_until(lambda: sum(bool(it.checkpoint) for it in tune.ResultGrid.from_path("run")) == 2)
        yield driver
    finally:
        touch("go")
        if driver.is_alive():
            tune.RunHandle("run").stop_run()
        driver.join()


def row_of(page, number):
    return rows(page).filter(has_text=f"_{number:05}")


def submit(page, form, fields):
    for label, value in fields.items():
        page.locator(form).get_by_label(label, exact=True).fill(value)
    page.locator(f"{form} button").click()
    return page.locator(f"{form} output")


def test_trials_are_steered_from_their_details(page, live_run, serve):
    def press(number, label):
        row_of(page, number).click()
        page.get_by_role("button", name=label).click()
        return page.locator("dialog output")

    page.goto(serve("run"))
    expect(press(1, "Pause")).to_contain_text("Done: pause")
    expect(page.locator("dialog h2")).to_contain_text("running (to pause)")
    touch("after1")
    expect(page.locator("dialog h2")).to_contain_text("paused (by you)")
    page.keyboard.press("Escape")
    expect(row_of(page, 2)).to_contain_text("running")
    # As on the console, a trial that the user holds back is no progress.
    expect(page.locator("#tiles")).to_contain_text("0 of 4")
    expect(press(1, "Continue")).to_contain_text("Done: continue")
    page.keyboard.press("Escape")
    expect(row_of(page, 1)).to_contain_text("queued")
    expect(press(0, "Stop")).to_contain_text("Done: stop")
    page.keyboard.press("Escape")
    expect(row_of(page, 0)).to_contain_text("interrupted")
    expect(row_of(page, 1)).to_contain_text("running")
    expect(press(0, "Pause")).to_contain_text(re.compile("Refused: .* has already ended"))

    page.get_by_role("button", name="New trial from this one").click()
    expect(submit(page, "#add", {"x": "0.125"})).to_contain_text("_00000 with x=0.125")
    source, *_, added = tune.ResultGrid.from_path("run")
    assert added.config == {**source.config, "x": 0.125}
    expect(page.locator("#instructions div")).to_contain_text(
        ["add a trial", "stop", "continue", "pause"]
    )


def test_the_forms_change_the_space_and_the_limits(page, live_run, serve, command):
    page.goto(serve("run"))
    page.get_by_text("Steer", exact=True).click()
    expect(submit(page, "#add", {"model/family": "svm", "x": "7"})).to_contain_text("Done")
    added = tune.ResultGrid.from_path("run")[-1].config
    assert (added["model"]["family"], added["x"]) == ("svm", 7)

    refusal = submit(page, "#domains", {"x": "uniform(3, 2)"})
    expect(refusal).to_contain_text(re.compile("Refused: .*lower bound is above the upper"))
    expect(submit(page, "#add", {"x": NASTY})).to_contain_text("Refused: x cannot be </script><img")
    # What is typed outlasts a refusal, and new data.
    typed = page.locator("#domains").get_by_label("x", exact=True)
    limits = {"Trials at once": "1", "Samples": "6", "Time budget": "2h", "GPUs": "1"}
    expect(submit(page, "#limits", limits)).to_contain_text("Done: set")
    for label, now in {**limits, "Time budget": "2 h 0 min", "GPUs": re.compile(":1$")}.items():
        expect(page.get_by_label(label)).to_have_attribute("placeholder", now)
    expect(typed).to_have_value("uniform(3, 2)")
    expect(submit(page, "#domains", {"x": "uniform(2, 3)"})).to_contain_text("Done")
    expect(typed).to_have_attribute("placeholder", "uniform(2, 3)")
    expect(submit(page, "#limits", {"Samples": "1"})).to_contain_text("Refused: --samples")

    touch("go")
    live_run.join()
    results = tune.ResultGrid.from_path("run")
    assert len(results) == 7 and 2 <= results[6].config["x"] <= 3
    expect(page.locator("#controls-note")).to_contain_text("No driver is running")
    expect(submit(page, "#limits", {"Samples": "8"})).to_contain_text("Kept for the next resume")

    page.goto(Path(command("report", "run").strip()).as_uri())
    expect(page.locator("#instructions div").first).to_contain_text("set x=uniform(2, 3)")
    expect(page.locator("#instructions div")).to_have_count(3)
    expect(page.locator("#controls")).to_be_hidden()


def test_only_the_dashboards_own_page_can_steer(page, sweep, serve, tmp_path):
    def send(address, method="POST", headers=(), **changes):
        parts = urllib.parse.urlsplit(address)
        own = {"Origin": f"http://{parts.netloc}", "Content-Type": "application/json"}
        body = {"command": "set", "run": 1, "options": [["samples", "5"]], **changes}
        connection = http.client.HTTPConnection(parts.netloc)
        kept = {name: value for name, value in {**own, **dict(headers)}.items() if value}
        connection.request(method, f"/steer?{parts.query}", json.dumps(body), kept)
        with connection.getresponse() as answer:
            assert answer.headers["X-Frame-Options"] == "DENY"
            return answer.status, answer.read().decode()

    def files():
        return {path for path in (tmp_path / "run").rglob("*") if path.is_file()}

    sweep(lambda config: {"loss": config["x"]}, {"x": tune.uniform(0, 1)})
    address, read_only, before = serve("run"), serve("run", "--read-only"), files()
    assert send(address[:-1])[0] == send(read_only)[0] == 403
    assert send(address, "GET")[0] == send(address, "OPTIONS")[0] == 405
    for origin in ("", "null", "http://other.test", "http://127.0.0.1:1"):
        assert send(address, headers={"Origin": origin})[0] == 403
    assert send(address, headers={"Host": "other.test", "Origin": "http://other.test"})[0] == 403
    assert send(address, headers={"Content-Type": "text/plain"})[0] == 415
    assert send(address, headers={"Content-Length": "100000"})[0] == 413
    for changes, cause in [
        ({"options": [["help", ""]]}, "no option"),
        ({"options": "samples"}, "must be a list"),
        ({"options": [["samples", "--help"]]}, "not a number"),
        ({"command": "pause", "trial": "--help"}, "by its number"),
        ({"command": "stop", "options": []}, "Name the trial"),
        ({"command": "clean"}, "no instruction named"),
        ({"run": 2}, "newer run"),
    ]:
        answer = json.loads(send(address, **changes)[1])
        assert answer["refused"] and cause in answer["message"]
    assert files() == before

    # The port differs from the server's own behind `ssh -L`.
    forwarded = {"Host": "localhost:8000", "Origin": "http://localhost:8000"}
    assert not json.loads(send(address, headers=forwarded)[1])["refused"]
    assert len(files() - before) == 1
    page.goto(read_only)
    rows(page).click()
    expect(page.locator("dialog button")).to_have_text(["Close"])
    expect(page.locator("#controls")).to_be_hidden()
