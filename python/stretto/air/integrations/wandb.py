"""Logs trials to Weights & Biases."""

import atexit
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from stretto._api import context as _context
from stretto._api import session as _session
from stretto._api.results.trial import Trial
from stretto._shared.dicts import flattened
from stretto._shared.storage.credentials import without_credentials
from stretto.air.integrations._tracker import Tracker, imported, reported

__all__ = ["WandbLoggerCallback", "setup_wandb"]


def _use_key(api_key: str | None, api_key_file: str | None) -> None:
    if api_key and api_key_file:
        raise ValueError("Pass api_key or api_key_file, not both.")
    if api_key_file:
        api_key = Path(api_key_file).expanduser().read_text(encoding="utf-8-sig").strip()
    if api_key:
        os.environ["WANDB_API_KEY"] = api_key


def _without_secrets(settings: Any) -> dict[str, Any]:
    """Of a `wandb.Settings` or a dict. Its proxies and headers may hold credentials too."""
    if not isinstance(settings, Mapping):
        settings = {name: getattr(settings, name) for name in settings.model_fields_set}
    return {
        name: without_credentials(value) if isinstance(value, str) else value
        for name, value in settings.items()
        if not name.endswith(("api_key", "access_key", "_token", "proxy", "proxies", "_headers"))
    }


def _usual_options(trial_id: str | None, name: str | None, group: str | None) -> dict[str, Any]:
    return {
        "id": trial_id,
        "name": name,
        "project": os.environ.get("WANDB_PROJECT_NAME"),
        "group": os.environ.get("WANDB_GROUP_NAME", group),
        "resume": "allow",
    }


class WandbLoggerCallback(Tracker):
    """Logs each trial as a Weights & Biases run, under the trial's id.

    Pass it in `RunConfig(callbacks=...)`. A call to the server that fails gives a warning, and the
    trials go on.

    Args:
        project: The W&B project. By default it is `WANDB_PROJECT_NAME`, or W&B's own choice.
        group: The group of the W&B runs. By default it is `WANDB_GROUP_NAME`, or the run's name.
        api_key_file: A file that holds the key.
        api_key: The W&B key. By default W&B finds it, as in `WANDB_API_KEY`.
        excludes: The names of metrics and parameters to leave out.
        log_config: Whether each report has the config too, which shows how a scheduler changes it.
        upload_checkpoints: Whether each checkpoint is uploaded as an artifact.
        save_checkpoints: An older name for `upload_checkpoints`.
        upload_timeout: How many seconds a trial's end waits for its uploads.
        video_kwargs: Arguments of `wandb.Video`, for reported arrays of four or five dimensions.
        image_kwargs: Arguments of `wandb.Image`, for reported arrays of three dimensions.
        **kwargs: Any further arguments of `wandb.init`.
    """

    _transient = ("_api_key",)

    def __init__(
        self,
        project: str | None = None,
        group: str | None = None,
        api_key_file: str | None = None,
        api_key: str | None = None,
        excludes: Sequence[str] | None = None,
        log_config: bool = False,
        upload_checkpoints: bool = False,
        save_checkpoints: bool = False,
        upload_timeout: int = 1800,
        video_kwargs: Mapping[str, Any] | None = None,
        image_kwargs: Mapping[str, Any] | None = None,
        **kwargs: Any,
    ) -> None:
        imported("wandb")
        self.project, self.group, self.kwargs = project, group, kwargs
        self.api_key_file, self._api_key = api_key_file, api_key
        self.excludes, self.log_config = list(excludes or ()), log_config
        self.upload_checkpoints = upload_checkpoints or save_checkpoints
        self._upload_timeout = upload_timeout
        self._media_options = {3: image_kwargs or {}, 4: video_kwargs or {}, 5: video_kwargs or {}}

    def __getstate__(self) -> dict[str, Any]:
        state = super().__getstate__()
        if settings := self.kwargs.get("settings"):
            state["kwargs"] = {**self.kwargs, "settings": _without_secrets(settings)}
        return state

    def setup(self, *arguments: Any, **info: Any) -> None:
        _use_key(self._api_key, self.api_key_file)
        wandb = imported("wandb")
        mode = self.kwargs.get("mode") or wandb.setup().settings.mode
        if mode not in ("offline", "dryrun", "disabled"):
            # Here, so that a missing key stops the run before its first trial.
            wandb.login()
        super().setup()

    def _is_wanted(self, name: str) -> bool:
        return not any(name == it or name.startswith(f"{it}/") for it in self.excludes)

    def log_trial_start(self, trial: Trial) -> None:
        options = _usual_options(trial.trial_id, str(trial), trial.experiment_dir_name)
        options.update({k: v for k, v in (("project", self.project), ("group", self.group)) if v})
        config = {name: value for name, value in trial.config.items() if self._is_wanted(name)}
        options.update(config=config, dir=trial.local_path, reinit="create_new")
        self._later(self._open, trial.trial_id, options)

    def log_trial_result(self, iteration: int, trial: Trial, result: dict[str, Any]) -> None:
        values = reported(result)
        if self.log_config:
            values.update(flattened(result["config"], "config/"))
        self._later(self._log, trial.trial_id, values)

    def log_trial_save(self, trial: Trial) -> None:
        if self.upload_checkpoints and trial.checkpoint:
            # For a run in a store, the checkpoint's own path is not on this machine.
            folder = os.path.join(trial.local_path, os.path.basename(trial.checkpoint.path))
            self._later(self._upload, trial.trial_id, folder)

    def _open(self, trial_id: str, options: dict[str, Any]) -> None:
        if trial_id in self._runs:
            self._runs[trial_id].config.update(options["config"], allow_val_change=True)
            return
        # The driver's output is not this trial's.
        settings = {"console": "off", "silent": True, "finish_timeout": self._upload_timeout}
        options = {"settings": settings, **options, **self.kwargs}
        self._runs[trial_id] = imported("wandb").init(**options)

    def _as_media(self, value: Any) -> Any:
        """An array of 3 dimensions is an image, and one of 4 or 5 a video."""
        if (dimensions := getattr(value, "ndim", 0)) not in self._media_options:
            return value
        wandb = imported("wandb")
        return (wandb.Image if dimensions == 3 else wandb.Video)(
            value, **self._media_options[dimensions]
        )

    def _log(self, trial_id: str, values: dict[str, Any]) -> None:
        self._runs[trial_id].log(
            {k: self._as_media(v) for k, v in values.items() if self._is_wanted(k)}
        )

    def _upload(self, trial_id: str, folder: str) -> None:
        # It may have been pruned since.
        if os.path.isdir(folder):
            self._runs[trial_id].log_artifact(folder, name=f"checkpoint_{trial_id}", type="model")

    def _close(self, trial_id: str, status: str) -> None:
        if trial_id in self._runs:
            self._runs.pop(trial_id).finish(exit_code=int(status == "FAILED"))


def setup_wandb(
    config: Mapping[str, Any] | None = None,
    api_key: str | None = None,
    api_key_file: str | None = None,
    rank_zero_only: bool = True,
    **kwargs: Any,
) -> Any:
    """Starts a Weights & Biases run inside a trial, and returns it.

    Args:
        config: Values to log as the run's config.
        api_key: The W&B key. By default W&B finds it, as in `WANDB_API_KEY`.
        api_key_file: A file that holds the key.
        rank_zero_only: If true, a trainer's workers other than rank 0 get a disabled run.
        **kwargs: Any further arguments of `wandb.init`.
    """
    wandb, context = imported("wandb"), _context.get_context()
    rank = context.get_world_rank()
    if rank_zero_only and rank != 0:
        return wandb.init(mode="disabled")
    _use_key(api_key, api_key_file)
    trial_id = context.get_trial_id()
    options = _usual_options(
        f"{trial_id}_{rank}" if trial_id and rank else trial_id,
        context.get_trial_name(),
        context.get_experiment_name(),
    )
    if _session.running:
        # Its working directory is removed when it ends.
        options["dir"] = context.get_trial_dir()
    run = wandb.init(**{**options, "config": config, "reinit": "finish_previous", **kwargs})
    atexit.register(run.finish)
    return run
