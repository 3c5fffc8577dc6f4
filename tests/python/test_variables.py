"""The page of environment variables has all those that the source has, and no others."""

import re
from pathlib import Path

from stretto.tune._driver.ray_variables import _WITHOUT_EFFECT
from support import ROOT

PAGE = Path(ROOT, "docs", "environment.md").read_text()
SOURCE = "\n".join(
    path.read_text()
    for folder in ("src", "python")
    for path in Path(ROOT, folder).rglob("*")
    if path.suffix in (".cpp", ".h", ".py")
)
# Stretto's processes pass these to each other. A new variable goes here, or on the page.
INTERNAL = """AS_RAY CACHE_SERVER COLD_START DEPTH INTERFACE JOB_SECRET_ METRIC NODE_FOLDER
    OUTER_OBJECTS REPLAY SCRATCH SPAWN_BRIEF STACK_FILE STAND_IN WARM_CHILD"""
# These are macros and constants, and no variables.
CONSTANTS = """STRETTO_DISPATCHED STRETTO_PAGE STRETTO_PAGE_DIGEST STRETTO_STANDALONE
    STRETTO_STANDALONE_DIGEST STRETTO_VERSION RAY_VERSION"""


def names_in(text):
    """Those of a family, such as STRETTO_PARAM_LR, are cut down to its start."""
    names = re.findall(r"\b(?:STRETTO|TUNE|RAY)_[A-Z][A-Z_0-9]*", text)
    return {re.sub("^(STRETTO_(PARAM|SECRET)_).*", r"\1", name) for name in names}


def test_the_page_has_exactly_the_variables_that_are_for_users():
    places = re.findall(r'\{"(\w+)", &TrialPlaces::', SOURCE)
    in_source = names_in(SOURCE) | {f"STRETTO_{place.upper()}" for place in places}
    others = {f"STRETTO_{name}" for name in INTERNAL.split()} | set(CONSTANTS.split())
    assert others <= in_source
    assert names_in(PAGE) == in_source - others - set(_WITHOUT_EFFECT)


def test_the_pages_other_variables_are_in_the_source():
    names = re.findall(r"`([A-Z_]{4,})[`=]", PAGE)
    assert [it for it in names if not it.startswith("STRETTO_") and it not in SOURCE] == []
