"""`stretto run` beside xargs, on trials that do nothing; and the reports of large runs."""

import os
import shutil
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

from playwright.sync_api import sync_playwright

TRIALS = 5000
SLOTS = 2


def seconds(command: list[str], **options: object) -> float:
    started = time.perf_counter()
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL, **options)
    return time.perf_counter() - started


def sweep(folder: str, name: str, trials: int, *words: str) -> list[str]:
    search = ["--param", "x=uniform(0,1)", "--search", "random", "--samples", str(trials)]
    place = ["--total-cpus", str(SLOTS), "--storage", folder, "--name", name]
    return ["stretto", "run", *search, *place, *words]


def rates(folder: str) -> None:
    xargs = ["xargs", f"-P{SLOTS}", "-n1", "/bin/true"]
    rounds = [
        (
            seconds(sweep(folder, f"many{number}", TRIALS, "--", "/bin/true", "{x}")),
            seconds(xargs, input=b"0.5\n" * TRIALS),
        )
        for number in range(5)
    ]
    ours, theirs = (TRIALS / statistics.median(times) for times in zip(*rounds, strict=True))
    print(f"Trials a second: {ours:.0f}; xargs: {theirs:.0f}; {ours / theirs:.2f}x")
    whole = [seconds(sweep(folder, f"one{n}", 1, "--", "/bin/true", "{x}")) for n in range(21)]
    print(f"A run of one trial, from start to exit: {statistics.median(whole) * 1e3:.1f} ms")


def dashboard(folder: str) -> None:
    curve = 'BEGIN { for (n = 1; n <= 20; n++) print "loss=" {x} + 1 / n }'
    others = [word for name in "abcde" for word in ("--param", f"{name}=loguniform(1e-4,1)")]
    seconds(
        sweep(
            folder,
            "large",
            10_000,
            *others,
            "--metric",
            "loss",
            "--mode",
            "min",
            "--",
            "awk",
            curve,
        )
    )
    written = seconds(["stretto", "report", f"{folder}/large"])
    report = Path(folder, "large", "report.html")
    # From the event until the frame after it has been drawn.
    timed = """async (action) => {
        const started = performance.now();
        eval(action);
        for (const _ of [1, 2]) await new Promise(requestAnimationFrame);
        return performance.now() - started;
    }"""
    with sync_playwright() as playwright:
        arguments = ["--host-resolver-rules=MAP * ~NOTFOUND"]
        browser = playwright.chromium.launch(
            executable_path=shutil.which("chromium"), args=arguments
        )
        page = browser.new_page()
        started = time.perf_counter()
        page.goto(report.as_uri())
        page.evaluate(timed, "")
        loaded = time.perf_counter() - started
        sort = statistics.median(
            page.evaluate(timed, "document.querySelector('th').click()") for _ in range(9)
        )
        typing = "byId('filter').value = 'x<0.{}'; byId('filter').oninput()"
        narrow = statistics.median(page.evaluate(timed, typing.format(n)) for n in range(1, 10))
    print(
        f"10,000 trials of 20 reports: {report.stat().st_size / 2**20:.1f} MiB written in "
        f"{written:.2f} s, "
        f"loaded in {loaded:.2f} s; sorting takes {sort:.0f} ms, and filtering all views "
        f"{narrow:.0f} ms"
    )


def largest_report(folder: str) -> None:
    aim = ["--metric", "loss", "--mode", "min"]
    seconds(sweep(folder, "largest", 200_000, *aim, "--", "echo", "loss={x}"))
    started = time.perf_counter()
    writer = subprocess.Popen(["stretto", "report", f"{folder}/largest"], stdout=subprocess.DEVNULL)
    peak_bytes = os.wait4(writer.pid, 0)[2].ru_maxrss * 1024
    written = time.perf_counter() - started
    size = Path(folder, "largest", "report.html").stat().st_size
    print(
        f"200,000 trials of one report: {size / 1e6:.1f} MB written in {written:.1f} s, "
        f"with {peak_bytes / 1e6:.0f} MB of memory"
    )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory(prefix="bench-") as scratch:
        rates(scratch)
        dashboard(scratch)
        largest_report(scratch)
