"""Keeps finished runs in a file, so that slow peers can be measured in several sittings."""

import json
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any


class Store:
    def __init__(self, path: Path | None, seconds: float | None) -> None:
        self._path = path
        self._deadline = time.monotonic() + (float("inf") if seconds is None else seconds)
        lines = path.read_text().splitlines() if path and path.exists() else []
        self._runs = {tuple(key): value for key, value in map(json.loads, lines)}

    def get(self, key: tuple[Any, ...], run: Callable[[], Any]) -> Any:
        """The result under `key`. It is None if it is not there and the time is up."""
        if key not in self._runs and time.monotonic() < self._deadline:
            self._runs[key] = run()
            if self._path:
                with self._path.open("a") as file:
                    file.write(json.dumps([key, self._runs[key]]) + "\n")
        return self._runs.get(key)
