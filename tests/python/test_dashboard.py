"""The dashboard and the report, in Chromium."""

import json
import threading
import urllib.error
import urllib.request
from pathlib import Path

import pytest
from playwright.sync_api import expect

import stretto
from browser import NASTY, rows
from stretto import tune
from stretto.tune.search.optuna import OptunaSearch
from support import ROOT, report_with_state, touch, wait_for_file, wait_until

pytestmark = pytest.mark.browser


def test_the_report_sorts_filters_and_opens_trials_and_text_stays_text(page, sweep, command):
    def learn(config):
        print(NASTY)
        assert config["x"] != 7, NASTY
        report_with_state({"loss": 50, NASTY: 1}, 1)
        tune.report({"loss": config["x"], "size": abs(config["x"] - 3), "odd": float("nan")})

    space = {
        "x": tune.grid_search(range(40)),
        "noise": tune.uniform(0, 1),
        NASTY: tune.choice([NASTY]),
    }
    sweep(learn, space, metric="loss", mode="min", stop={NASTY + "?": 1}, seed=0)
    page.goto(Path(command("report", "run").strip()).as_uri())

    expect(page.locator("main > :first-child .finding").first).to_contain_text(NASTY)
    expect(page.locator("#importance .label").first).to_have_text("x")
    expect(page.locator("canvas")).to_have_count(5)
    expect(rows(page).first).to_contain_text("_00000")
    page.locator("#table th", has_text="loss").click()
    expect(rows(page).first).to_contain_text("_00039")
    page.get_by_label("Horizontal aim").select_option("min size")
    expect(page.locator("#pareto")).to_have_attribute("data-front", "3,2,1,0")

    page.fill("#filter", "x < 10 completed")
    expect(page.locator("#shown")).to_have_text("9 of 40")
    rows(page).first.click()
    expect(page.locator("dialog")).to_contain_text("checkpoint_000000")
    page.keyboard.press("Escape")
    page.fill("#filter", "failed")
    expect(rows(page)).to_have_count(1)
    rows(page).click()
    expect(page.locator("dialog pre").first).to_contain_text(f"AssertionError: {NASTY}")
    expect(page.locator("dialog pre").nth(1)).to_have_text(NASTY)
    page.keyboard.press("Escape")

    page.fill("#filter", "")
    expect(page.locator("#shown")).to_have_text("40")
    box = page.locator("#parallel").bounding_box()
    # The lower half of the last axis, which is the metric's.
    page.mouse.move(box["x"] + box["width"] - 60, box["y"] + 140)
    page.mouse.down()
    page.mouse.move(box["x"] + box["width"] - 60, box["y"] + 252)
    page.mouse.up()
    expect(page.locator("#shown")).to_have_text("19 of 40")


def test_forecasts_are_on_the_curves_and_in_why(page, sweep, command):
    def learn(config):
        for epoch in range(1, 28):
            tune.report({"loss": config["x"] + 1 / epoch})

    options = {"metric": "loss", "mode": "min", "scheduler": "auto", "seed": 0}
    results = sweep(learn, {"x": tune.uniform(0, 1)}, num_samples=40, **options)
    forecasts = json.loads(command("why", "run", "--json"))["forecasts"]
    assert len(forecasts) > 10
    assert all(it["low"] <= it["expected"] <= it["high"] for it in forecasts.values())
    name, forecast = next(iter(forecasts.items()))
    number = int(name.rpartition("_")[2])
    assert results[number].metrics["training_iteration"] < forecast["iteration"] <= 27
    said = command("why", "run", number)
    assert said.count("was forecast") == said.count(f"{name} was forecast to reach loss=") == 1

    page.goto(Path(command("report", "run").strip()).as_uri())
    page.fill("#filter", name)
    expect(page.locator("#curves")).to_have_attribute("data-forecasts", str(number))
    rows(page).click()
    expect(page.locator("dialog")).to_contain_text(f"by report {forecast['iteration']} (90%")


def test_the_live_page_follows_a_run_and_needs_its_token(page, sweep, serve, tmp_path):
    def wait(config):
        tune.report({"loss": 2})
        print("waiting")
        wait_for_file(tmp_path / "go")
        tune.report({"loss": 1})

    stretto.init(num_cpus=2, num_gpus=3)
    options = {"metric": "loss", "mode": "min", "num_samples": 2}
    driver = threading.Thread(
        target=sweep, args=[tune.with_resources(wait, {"gpu": 1})], kwargs=options
    )
    driver.start()
    try:
        wait_until(lambda: tune.Tuner.can_restore("run"))
        address = serve("run")
        assert address.startswith("http://127.0.0.1:")
        for wrong in (
            address[:-1],
            address.split("?")[0] + "run",
            address.split("?")[0] + "trial?number=0",
        ):
            with pytest.raises(urllib.error.HTTPError, match="403"):
                urllib.request.urlopen(wrong)
        page.goto(address)
        expect(page.locator("#state")).to_have_text("running")
        expect(page.locator(".tile b").first).to_have_text("2")
        expect(page.locator(".tile").last).to_contain_text("over 3 GPUs")
    finally:
        touch("go")
        driver.join()
    expect(page.locator("#state")).to_have_text("finished")
    expect(page.locator(".tile b").first).to_have_text("1")
    rows(page).first.click()
    expect(page.locator("dialog pre")).to_have_text("waiting")


def test_of_10000_trials_only_the_rows_in_view_are_made(page, command):
    command(
        "run",
        "--param",
        "x=uniform(0,1)",
        "--search",
        "random",
        "--metric",
        "loss",
        "--mode",
        "min",
        "--samples",
        10_000,
        "--name",
        "run",
        "--quiet",
        "--",
        "echo",
        "loss={x}",
    )
    page.goto(Path(command("report", "ray_results/run").strip()).as_uri())
    expect(page.locator("#shown")).to_have_text("10000")
    page.evaluate("document.getElementById('table').scrollTop = 1e9")
    worst = tune.ResultGrid.from_path("ray_results/run").get_best_result("loss", "max")
    expect(rows(page).last).to_contain_text(worst.trial_id)
    expect(rows(page)).to_have_count(24)


def test_a_report_stays_small_keeps_what_matters_and_says_what_it_left_out(page, sweep):
    # Few trials with wide configs fill the file as very many would.
    def learn(config):
        print("x is", config["x"])
        assert config["x"] != 700, "the only failure"
        tune.report({"loss": abs(config["x"] - 500)})

    wide = {f"p{number:03}": tune.choice(["<" * 200]) for number in range(30)}
    results = sweep(
        learn, {"x": tune.grid_search(range(800)), **wide}, metric="loss", mode="min", verbose=0
    )
    report = Path(results.plot("page.html").path)
    assert report.stat().st_size < 20e6
    page.goto(report.as_uri())
    expect(page.locator("#left-out")).to_contain_text("of the run's 800 trials")
    expect(page.locator("#tiles")).to_contain_text("800 of 800")
    expect(page.locator("#tiles")).to_contain_text("799 reports")
    page.fill("#filter", "loss<=20")
    expect(page.locator("#shown")).to_have_text("41 of 800")
    rows(page).first.click()
    expect(page.locator("dialog pre")).to_have_text("x is 500")
    page.keyboard.press("Escape")
    page.fill("#filter", "failed")
    expect(rows(page)).to_have_count(1)
    rows(page).click()
    expect(page.locator("dialog pre").first).to_contain_text("the only failure")


def test_a_trial_whose_details_do_not_fit_still_opens(page, sweep):
    def learn(config):
        tune.report({"loss": config["x"], "text": "<" * 100_000})

    results = sweep(learn, {"x": tune.grid_search(range(40))}, metric="loss", mode="min", verbose=0)
    report = Path(results.plot("page.html").path)
    assert report.stat().st_size < 20e6
    page.goto(report.as_uri())
    expect(page.locator("#shown")).to_have_text("40")
    expect(page.locator("#left-out")).to_contain_text("logs and details of")
    page.fill("#filter", "x=39")
    expect(rows(page)).to_have_count(1)
    rows(page).click()
    expect(page.locator("dialog")).to_contain_text(f"stretto logs {results.experiment_path} 39")


def test_branches_are_axes_and_the_front_leads(page, sweep):
    def learn(config):
        size = config["model"].get("depth", 20)
        return {"error": 1 / size + (size == 20), "size": size}

    models = [
        {"family": "rf", "depth": tune.randint(1, 9)},
        {"family": "svm", "C": tune.uniform(0, 1)},
    ]
    searcher = OptunaSearch(metric=["error", "size"], mode=["min", "min"], seed=0)
    results = sweep(learn, {"model": tune.choice(models)}, search_alg=searcher, num_samples=20)
    page.goto(Path(results.plot("page.html").path).as_uri())

    expect(page.locator("#table th")).to_contain_text(["model", "model/C", "model/depth"])
    axes = page.evaluate("run.axes.map((axis) => [axis.name, axis.ticks.map((tick) => tick[1])])")
    assert [name for name, _ in axes] == ["model", "model/C", "model/depth", "error", "size"]
    assert axes[0][1] == ["rf", "svm"]
    front = len(results.get_pareto_front())
    assert 1 < front < 20
    expect(page.locator(".tile").first).to_contain_text(f"Pareto front{front} trials")
    expect(page.locator("#one-run h2").first).to_contain_text("Pareto front")
    expect(rows(page).nth(front - 1).locator(".tag")).to_have_text("front")
    for words, count in [("front", front), ("model=svm", 20 - front)]:
        page.fill("#filter", words)
        expect(page.locator("#shown")).to_have_text(f"{count} of 20")
    expect(page.locator("#table th", has_text="model/")).to_have_text(["model/C"])


def test_a_branchs_parameters_get_no_credit_for_the_branch(page, sweep):
    models = [{"family": "a", "u": tune.uniform(0, 1)}, {"family": "b", "v": tune.uniform(0, 1)}]
    options = {"metric": "loss", "mode": "min", "num_samples": 40, "seed": 0}
    results = sweep(
        lambda config: {"loss": ord(config["m"]["family"])}, {"m": tune.choice(models)}, **options
    )
    page.goto(Path(results.plot("page.html").path).as_uri())
    shares = dict(zip(*page.evaluate("[run.parameters, run.importance.shares]"), strict=True))
    assert shares["m"] > 0.9


def test_the_live_page_sees_a_finding_resolved(page, sweep, serve, tmp_path):
    def learn(config):
        return {"loss": config["x"] + float((tmp_path / "data").read_text())}

    sweep(learn, {"x": tune.uniform(0, 1)}, num_samples=8, cpus=1)
    page.goto(serve("run"))
    expect(page.locator(".finding")).to_contain_text("Fix:")
    (tmp_path / "data").write_text("1")
    tune.Tuner.restore(str(tmp_path / "run"), learn, restart_errored=True).fit()
    expect(page.locator(".finding.resolved")).to_contain_text("Resolved")
    expect(page.locator(".finding")).not_to_contain_text("Fix:")


def test_runs_are_compared_in_a_file_and_live(page, sweep, serve, command):
    def learn(config):
        for epoch in (1, 2, 3):
            tune.report({"loss": config["x"] / epoch, "score": config["x"]})

    by_loss = {"metric": "loss", "mode": "min"}
    sweep(learn, {"x": tune.grid_search([6, 9]), NASTY: NASTY}, name="first", **by_loss)
    sweep(learn, {"x": tune.grid_search([3]), NASTY: NASTY}, name="second", **by_loss)
    sweep(learn, {"x": 1, NASTY: NASTY}, name="third", metric="score", mode="max")
    sweep(lambda config: None, {NASTY: NASTY}, name="empty")
    page.goto(Path(command("report", "first", "second", "third", "empty").strip()).as_uri())

    def cells(name):
        row = page.locator("#compared tr", has=page.get_by_text(name, exact=True))
        return row.first.locator("td")

    expect(cells("best value")).to_have_text(["2", "1", "1", ""])
    expect(cells(NASTY)).to_have_text([NASTY] * 4)
    page.get_by_label("Only differences").check()
    expect(cells(NASTY)).to_have_count(0)
    expect(page.locator("#several-runs canvas")).to_have_count(2)
    expect(page.locator("#compared-best")).to_have_attribute("data-runs", "0,1")
    page.get_by_label("Compared against").select_option("by time")
    page.get_by_label("Compared metric").select_option("score")
    expect(page.locator("#compared-best")).to_have_attribute("data-runs", "2")

    page.goto(serve("first", "second"))
    expect(cells("best value")).to_have_text(["2", "1"])
    sweep(learn, {"x": 1.5}, name="second", **by_loss)
    expect(cells("best value")).to_have_text(["2", "0.5"])
    page.locator("#legend a", has_text="first").click()
    expect(rows(page)).to_have_count(2)
    rows(page).first.click()
    expect(page.locator("dialog")).to_contain_text("/first/")
    page.keyboard.press("Escape")
    page.get_by_text("Compare the runs").click()
    expect(page.locator("#name")).to_have_text("2 runs")


def test_trials_that_miss_a_constraint_come_last(page, sweep):
    def learn(config):
        return {"loss": -config["x"], "size": config["x"]}

    space, aim = {"x": tune.grid_search([1, 2, 3])}, {"metric": "loss", "mode": "min"}
    results = sweep(learn, space, constraints=["size < 3"], search_alg="random", **aim)
    page.goto(Path(results.plot("page.html").path).as_uri())
    expect(rows(page)).to_contain_text(["_00001", "_00000", "_00002unfit"])
    assert page.evaluate("run.records.at(-1)[1]") == -2
    page.get_by_label("Horizontal aim").select_option("min size")
    expect(page.locator("#pareto")).to_have_attribute("data-front", "0,1")
    results = sweep(learn, space, constraints=["size < 0"], search_alg="random", **aim)
    page.goto(Path(results.plot("page.html").path).as_uri())
    expect(page.locator("#verdict")).to_contain_text("No trial meets size < 0")


def test_runs_with_no_results_and_runs_of_earlier_releases_have_a_page(page, sweep):
    stored = [path.parent for path in Path(ROOT, "tests/python/stored").rglob(".stretto")]
    assert stored
    for results in [sweep(lambda config: None), *map(tune.ResultGrid.from_path, stored)]:
        page.goto(Path(results.plot("page.html").path).as_uri())
        expect(rows(page)).to_have_count(len(results))


def test_a_notebook_shows_the_results_and_their_plot(page):
    import nbclient
    import nbformat

    source = "from stretto import tune\n(results := tune.Tuner(lambda c: {'a': 1}).fit())"
    notebook = nbformat.v4.new_notebook(
        cells=[nbformat.v4.new_code_cell(it) for it in (source, "results.plot()")]
    )
    # nbclient runs an event loop of its own, and so does the browser's driver on this thread.
    (runner := threading.Thread(target=nbclient.execute, args=[notebook])).start()
    runner.join()
    page.set_content("".join(cell.outputs[-1].data["text/html"] for cell in notebook.cells))
    expect(page.locator("td", has_text="completed")).to_have_count(1)
    expect(page.frame_locator("iframe").locator("#state")).to_have_text("finished")
