"""Turns a trial's exception into what the journal keeps."""

import errno
import os
import re
import traceback

from stretto import _core
from stretto._shared.job import Job
from stretto._shared.objects import stored_pickles
from stretto.exceptions import StorageError

_PACKAGE = os.path.dirname(os.path.dirname(__file__)) + os.sep
_MOST_TEXT_BYTES = 1 << 16
_MOST_PICKLED_BYTES = 1 << 20
_PROBE_BYTES = 1 << 20
_NO_SPACE = (errno.ENOSPC, errno.EDQUOT)


def _limited(text: str) -> bytes:
    data = text.encode(errors="backslashreplace")
    half = _MOST_TEXT_BYTES // 2
    return data if len(data) <= _MOST_TEXT_BYTES else data[:half] + b"\n...\n" + data[-half:]


def _working_directory_hint(error: BaseException, message: str, job: Job) -> str:
    """Explains a relative path that would have worked in the driver."""
    missing = isinstance(error, FileNotFoundError) or re.search(
        "No such file|not found|does not exist", message
    )
    if not missing or job.working_directory == "driver":
        return ""
    named = getattr(error, "filename", None)
    candidates = [str(named)] if named else re.findall(r"[\w./-]*[./][\w-]+", message)[:20]
    script_directory = os.path.dirname(os.path.join(job.driver_directory, (job.argv or [""])[0]))
    for path in candidates:
        for base in (job.driver_directory, script_directory):
            meant = os.path.normpath(os.path.join(base, path))
            if not os.path.exists(path) and os.path.exists(meant):
                return (
                    f"\nEach trial works in a folder of its own, so '{path}' was not looked for "
                    f"in {base}. Use the absolute path {meant}, or keep the driver's directory "
                    "with RunConfig(chdir_to_trial_dir=False) or RAY_CHDIR_TO_TRIAL_DIR=0."
                )
    return ""


def _pickled(error: BaseException) -> bytes:
    try:
        payload = stored_pickles.dumps(error)
    except Exception:
        return b""
    return payload if len(payload) <= _MOST_PICKLED_BYTES else b""


def _storage_is_full(error: BaseException, job: Job) -> bool:
    """A full /dev/shm or /tmp fails its trial, and is no reason to stop the whole run."""
    if not isinstance(error, OSError) or error.errno not in _NO_SPACE:
        return False
    if isinstance(error.filename, str):
        return os.path.realpath(error.filename).startswith(os.path.realpath(job.folder) + os.sep)
    import tempfile

    try:
        with tempfile.TemporaryFile(dir=job.folder) as file:
            file.write(bytes(_PROBE_BYTES))
            file.flush()
            os.fsync(file.fileno())
    except OSError as second:
        return second.errno in _NO_SPACE
    return False


def describe(error: BaseException, job: Job) -> _core.Failure:
    described = traceback.TracebackException.from_exception(error)
    described.stack[:] = [f for f in described.stack if not f.filename.startswith(_PACKAGE)]
    place = (
        f"{described.stack[-1].filename}:{described.stack[-1].lineno}" if described.stack else ""
    )
    message = str(described)
    hint = _working_directory_hint(error, message, job)
    out_of_space = isinstance(error, StorageError) or _storage_is_full(error, job)
    if out_of_space and not isinstance(error, StorageError):
        message = f"A trial could not write, at {place}: {message}. Free some space."
    return _core.exception_failure(
        type(error).__name__,
        _limited(message),
        place,
        _limited("".join(described.format()).rstrip() + hint),
        _pickled(error),
        out_of_space,
    )
