"""Reads the code blocks of the manual's pages, as a reader would take them."""

import os
import re
from typing import NamedTuple

from support import ROOT


class Block(NamedTuple):
    language: str
    code: str
    # The paragraph just before it, which is empty if it directly follows another block.
    introduction: str

    @property
    def file(self):
        """The name that the reader is told to give it, as in "Save this as `train.py`"."""
        found = re.search(r"\b[Ss]ave\s[^.`]*\bas\s`([^`]+)`", self.introduction)
        return found and found[1]

    @property
    def is_run(self):
        """A page excuses a block with a comment that begins with "Not run", and says why."""
        is_excused = self.introduction.startswith("<!-- Not run")
        return self.language in ("python", "sh") and not self.file and not is_excused


def blocks(page):
    with open(os.path.join(ROOT, page)) as file:
        parts = re.split(r"^```(\w*)\n", file.read(), flags=re.MULTILINE)
    # The fences cut the page into prose, a language, code, and the closing fence's empty language.
    return [
        Block(language, code, prose.strip().rpartition("\n\n")[2])
        for prose, language, code in zip(parts[0::4], parts[1::4], parts[2::4], strict=False)
    ]


def saved_as(page, file):
    """What the page tells its reader to save under that name."""
    (code,) = [block.code for block in blocks(page) if block.file == file]
    return code
