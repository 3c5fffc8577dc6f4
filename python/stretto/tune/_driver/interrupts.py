"""The signals that stop a run cleanly."""

import signal
import threading
from types import FrameType
from typing import Any


class Interrupts:
    """While entered, a first signal asks the run to stop, and a further Ctrl-C aborts it.

    Only the main thread can take signals. After any but Ctrl-C, once the run is safe, a handler of
    the user's is called and the script ends: it must not go on as if the run had finished.
    """

    def __init__(self) -> None:
        self.received: int | None = None
        self._previous: dict[int, Any] = {}

    def __enter__(self) -> None:
        if threading.current_thread() is threading.main_thread():
            for number in (signal.SIGINT, signal.SIGTERM, signal.SIGUSR1):
                self._previous[number] = signal.signal(number, self._on_signal)

    def __exit__(self, kind: object, *exception: object) -> None:
        for number, handler in self._previous.items():
            signal.signal(number, signal.SIG_DFL if handler is None else handler)
        if self.received is None or self.received == signal.SIGINT:
            return
        if callable(self._previous[self.received]):
            signal.raise_signal(self.received)
        if kind is None:
            # As a shell reports a death by that signal. Unlike one, it lets `finally` blocks run.
            raise SystemExit(128 + self.received)

    def _on_signal(self, number: int, frame: FrameType | None) -> None:
        if self.received is not None and number == signal.SIGINT:
            raise KeyboardInterrupt
        self.received = number
