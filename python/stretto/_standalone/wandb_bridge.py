"""Under a sweep file, gives `wandb.config` the trial's parameters and reports `wandb.log`.

The command puts a copy on the program's PYTHONPATH as sitecustomize, so any Python that a trial
starts loads it. It imports nothing until that Python imports wandb.
"""

from __future__ import annotations

import importlib.machinery
import importlib.util
import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator, Mapping
    from typing import Any

# It must agree with src/program/metric_lines.h.
_MARK = "wandb.log: "


def _say(values: Mapping[str, Any]) -> None:
    import json

    # This goes past sys.stdout, whose lines W&B would upload.
    with open(1, "w", closefd=False) as out:
        out.write(f"{_MARK}{json.dumps(values)}\n")


def _numbers_in(data: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """W&B joins the names of nested values with dots."""
    import math

    for key, value in data.items():
        if hasattr(value, "items"):
            yield from _numbers_in(value, f"{prefix}{key}.")
            continue
        is_scalar = hasattr(value, "item") and math.prod(getattr(value, "shape", [0])) == 1
        number = value.item() if is_scalar else value
        if isinstance(number, (int, float)) and not isinstance(number, bool):
            yield f"{prefix}{key}", number if math.isfinite(number) else str(number)


def _is_logged_in() -> bool:
    import netrc

    if os.environ.get("WANDB_API_KEY") or os.environ.get("WANDB_IDENTITY_TOKEN_FILE"):
        return True
    try:
        hosts = netrc.netrc(os.environ.get("NETRC") or os.path.expanduser("~/.netrc")).hosts
    except (OSError, netrc.NetrcParseError):
        return False
    return any("wandb" in host or host in os.environ.get("WANDB_BASE_URL", "") for host in hosts)


def _follow(wandb: Any, run: Any) -> None:
    import atexit
    import functools
    import json

    with open(os.environ["STRETTO_PARAMS_FILE"]) as file:
        # As under W&B's own agent, the script's defaults cannot replace them later.
        run.config.merge_locked(json.load(file), user="sweep", _allow_val_change=True)
    target, log = os.environ["STRETTO_METRIC"], run.log
    # The second is what the end of a `with` block calls.
    endings = {name: getattr(run, name) for name in ("finish", "_finish")}
    unsaid: dict[str, Any] = {}
    latest: dict[str, Any] = {}

    def report(data: Mapping[str, Any]) -> None:
        unsaid.update(_numbers_in(data))
        if target in unsaid or (unsaid and not target):
            _say(unsaid)
            latest.update(unsaid)
            unsaid.clear()

    def log_and_report(data: Any, *arguments: Any, **options: Any) -> None:
        log(data, *arguments, **options)
        report(data)

    def report_summary() -> None:
        atexit.unregister(report_summary)
        vars(run).update(endings)
        summary = dict(_numbers_in({target: run.summary.get(target)})) if target else {}
        if summary and summary[target] != latest.get(target):
            report(summary)
        elif unsaid and not latest:
            # With these, the run can say which name was meant.
            _say(unsaid)

    def report_and_finish(finish: Any, *arguments: Any, **options: Any) -> None:
        report_summary()
        finish(*arguments, **options)

    run.log = wandb.log = log_and_report
    vars(run).update(
        {name: functools.partial(report_and_finish, it) for name, it in endings.items()}
    )
    atexit.register(report_summary)
    _say({})


def _patch(wandb: Any) -> None:
    init, login = wandb.init, wandb.login
    has_account = _is_logged_in()
    followed: list[Any] = []

    def login_if_possible(*arguments: Any, **options: Any) -> Any:
        nonlocal has_account
        has_account = has_account or bool(options.get("key") or any(arguments))
        return has_account and login(*arguments, **options)

    def init_and_follow(*arguments: Any, **options: Any) -> Any:
        mode = options.get("mode") or os.environ.get("WANDB_MODE")
        if not has_account and mode not in ("offline", "dryrun"):
            options["mode"] = "disabled"
        run = init(*arguments, **options)
        if all(run is not it for it in followed):
            followed.append(run)
            _follow(wandb, run)
        return run

    wandb.init, wandb.login = init_and_follow, login_if_possible


class _Finder:
    @staticmethod
    def find_spec(name: str, path: Any = None, target: Any = None) -> Any:
        spec = importlib.machinery.PathFinder.find_spec(name, path) if name == "wandb" else None
        # A folder of that name, in which W&B keeps its runs, has nothing to run.
        if spec is None or spec.origin is None:
            return None
        loader: Any = spec.loader
        run_module = loader.exec_module

        def run_and_patch(module: Any) -> None:
            if not _is_logged_in():
                os.environ.setdefault("WANDB_ERROR_REPORTING", "false")
            run_module(module)
            _patch(module)

        loader.exec_module = run_and_patch
        return spec


if __name__ == "sitecustomize":
    sys.meta_path.insert(0, _Finder)
    # This file hides the installation's own, if it has one.
    sys.path[:] = [path for path in sys.path if path != os.path.dirname(__file__)]
    _hidden = importlib.machinery.PathFinder.find_spec("sitecustomize")
    if _hidden is not None and _hidden.loader is not None:
        _hidden.loader.exec_module(importlib.util.module_from_spec(_hidden))
