"""The signals that stop a run cleanly."""

import signal
import threading
from types import FrameType
from typing import Any


class Interrupts:
    """While entered, a first signal asks the run to stop, and a further Ctrl-C aborts it.

    Only the main thread can take signals. A handler of the user's is called once the run is safe.
    """

    def __init__(self) -> None:
        self.received: int | None = None
        self._previous: dict[int, Any] = {}

    def __enter__(self) -> None:
        if threading.current_thread() is threading.main_thread():
            for number in (signal.SIGINT, signal.SIGTERM, signal.SIGUSR1):
                self._previous[number] = signal.signal(number, self._on_signal)

    def __exit__(self, *exception: object) -> None:
        for number, handler in self._previous.items():
            signal.signal(number, signal.SIG_DFL if handler is None else handler)
        if self.received not in (None, signal.SIGINT) and callable(self._previous[self.received]):
            signal.raise_signal(self.received)

    def _on_signal(self, number: int, frame: FrameType | None) -> None:
        if self.received is None:
            self.received = number
        elif number == signal.SIGINT:
            raise KeyboardInterrupt
