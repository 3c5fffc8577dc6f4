"""Puts the controller's text where the user looks: a log, a terminal or a notebook."""

import contextlib
import os
import sys
import threading
from collections.abc import Iterable
from typing import Any, TextIO

from stretto._api.results.plot import in_notebook


def _write(stream: TextIO | None, text: str) -> None:
    # A reader that has gone, as with `| head`, must not end the run.
    with contextlib.suppress(OSError, ValueError):
        if stream is not None:
            encoding = getattr(stream, "encoding", None) or "utf-8"
            stream.write(text.encode(encoding, "replace").decode(encoding))
            stream.flush()


def _is_terminal(stream: Any) -> bool:
    try:
        return os.isatty(stream.fileno()) and os.environ.get("TERM") != "dumb"
    except (AttributeError, OSError, ValueError):
        return False


class Display:
    """Plain lines. Use it as a context manager."""

    def __init__(self, style: str = "plain") -> None:
        self.style = style
        self.colour = False

    def __enter__(self) -> None:
        pass

    def __exit__(self, *exception: object) -> None:
        pass

    def print(self, is_error: bool, text: str) -> None:
        _write(sys.stderr if is_error else sys.stdout, text)

    def show(self, frame: str) -> None:
        """Replaces the live view, if there is one."""


class _Notebook(Display):
    def __init__(self) -> None:
        super().__init__("notebook")
        self._handle: Any = None

    def show(self, frame: str) -> None:
        from IPython.display import HTML, display

        if self._handle is None:
            self._handle = display(HTML(frame), display_id=True)
        else:
            self._handle.update(HTML(frame))


class _ErasingStream:
    """Stands in for a standard stream, so that what callbacks print is not mixed with the frame."""

    def __init__(self, terminal: "_Terminal", stream: TextIO) -> None:
        self._terminal = terminal
        self._stream = stream

    def write(self, text: str) -> int:
        return self._terminal.write_above(self._stream, text)

    def writelines(self, lines: Iterable[str]) -> None:
        self.write("".join(lines))

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)


class _Terminal(Display):
    """The cursor rests at the frame's top, so that even output we cannot see is never erased."""

    def __init__(self) -> None:
        super().__init__("terminal")
        self.colour = not os.environ.get("NO_COLOR")
        self._screen = sys.stdout
        self._lock = threading.RLock()
        self._drawn = False
        self._mid_line = False
        self._redirects = contextlib.ExitStack()

    def __enter__(self) -> None:
        out: Any = _ErasingStream(self, sys.stdout)
        self._redirects.enter_context(contextlib.redirect_stdout(out))
        if _is_terminal(sys.stderr):
            err: Any = _ErasingStream(self, sys.stderr)
            self._redirects.enter_context(contextlib.redirect_stderr(err))

    def __exit__(self, *exception: object) -> None:
        self.show("")
        self._redirects.close()

    def write_above(self, stream: TextIO, text: str) -> int:
        with self._lock:
            self.show("")
            self._mid_line = not text.endswith("\n") if text else self._mid_line
            return stream.write(text)

    def show(self, frame: str) -> None:
        with self._lock:
            if self._mid_line or not (frame or self._drawn):
                return
            # With wrapping off, the frame takes exactly as many rows as it has lines.
            lines = frame.replace("\n", "\x1b[K\n")
            back = f"\x1b[{frame.count(chr(10))}A" if frame else ""
            _write(self._screen, f"\r\x1b[?7l{lines}\x1b[?7h\x1b[J{back}")
            self._drawn = bool(frame)


def choose_display(verbose: int) -> Display:
    if verbose == 0:
        return Display("quiet")
    if in_notebook():
        return _Notebook()
    return _Terminal() if _is_terminal(sys.stdout) else Display()
