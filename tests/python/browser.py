"""Chromium, and a dashboard for it to open."""

import shutil
import subprocess

import pytest

from support import need

NASTY = '</script><img src=x onerror="window.pwned=1"><!--'


@pytest.fixture
def page():
    """The test fails if the page has an error, or asks for anything from elsewhere."""
    # The quick tests import this file too, and run without Playwright.
    from playwright.sync_api import expect, sync_playwright

    expect.set_options(timeout=60_000)
    need(shutil.which("chromium"), "Chromium")
    troubles = []
    with sync_playwright() as playwright:
        # It resolves no name, so it can reach nothing but loopback.
        arguments = ["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]
        browser = playwright.chromium.launch(
            executable_path=shutil.which("chromium"), args=arguments
        )
        page = browser.new_page(viewport={"width": 1400, "height": 1800})
        page.on("pageerror", troubles.append)
        page.on("console", lambda line: line.type == "error" and troubles.append(line.text))
        page.on(
            "request",
            lambda it: it.url.startswith(("file:", "http://127.0.0.1:")) or troubles.append(it.url),
        )
        yield page
        assert page.evaluate("window.pwned") is None
    assert not troubles


@pytest.fixture
def serve():
    started = []

    def start(*words):
        started.append(
            subprocess.Popen(["stretto", "dashboard", *words], stdout=subprocess.PIPE, text=True)
        )
        return started[-1].stdout.readline().strip()

    yield start
    for server in started:
        server.kill()
        server.wait()


def rows(page):
    return page.locator("#table tr[tabindex]")
