"""Logs trials to MLflow."""

import contextlib
import numbers
import os
import re
import time
from collections.abc import Iterator, Mapping
from typing import Any
from unittest import mock

from stretto._api import context as _context
from stretto._api.results.trial import Trial
from stretto._shared import arguments as _arguments
from stretto._shared.dicts import flattened
from stretto._shared.storage.credentials import hidden_in, without_credentials
from stretto.air.integrations._tracker import Tracker, imported, reported

__all__ = ["MLflowLoggerCallback", "setup_mlflow"]

# MLflow's limits on one call.
_MOST_PARAMETERS = 100
_MOST_METRICS = 1000


def _allowed(name: str) -> str:
    """MLflow refuses a whole batch for one name that is no plain relative path."""
    parts = re.sub(r"[^\w\-. :/]", "_", name)[:240].split("/")
    return re.sub(r"^\.\.", "__", "/".join(it if it.strip(".") else "_" for it in parts))[:250]


@contextlib.contextmanager
def _hiding_credentials(*uris: str | None) -> Iterator[None]:
    """MLflow's errors repeat its URI, and an error is printed and may be stored."""
    try:
        yield
    except Exception as error:
        if all(uri is None or uri == without_credentials(uri) for uri in uris):
            raise
        why = hidden_in(str(error), *uris)
        kind = ValueError if isinstance(error, ValueError) else RuntimeError
        raise kind(f"MLflow failed with {type(error).__name__}: {why}") from None


def _with_credentials_again(name: str, stored: str) -> str:
    variable = f"MLFLOW_{name.upper()}"
    if without_credentials(given := os.environ.get(variable, "")) == stored:
        return given
    has_own = any(f"MLFLOW_TRACKING_{it}" in os.environ for it in ("PASSWORD", "TOKEN"))
    if has_own and stored.startswith("http"):
        return stored
    raise ValueError(
        f"The run did not store the credentials in MLflow's {name}, {stored}. Set {variable} to "
        "the whole URI, or pass callbacks= again."
    )


def _experiment_id(client: Any, name: str | None, artifact_location: str | None = None) -> str:
    name = name or os.environ.get("MLFLOW_EXPERIMENT_NAME")
    if not name:
        return os.environ.get("MLFLOW_EXPERIMENT_ID", "0")
    if (known := client.get_experiment_by_name(name)) is None:
        try:
            return str(client.create_experiment(name, artifact_location))
        except Exception:
            # Another trial may have created it meanwhile.
            if (known := client.get_experiment_by_name(name)) is None:
                raise
    return str(known.experiment_id)


class MLflowLoggerCallback(Tracker):
    """Logs each trial as an MLflow run, with its config and its numeric metrics.

    Pass it in `RunConfig(callbacks=...)`. A resumed trial keeps its MLflow run. A call to the
    server that fails gives a warning, and the trials go on.

    Args:
        tracking_uri: The MLflow server or folder. By default it is MLflow's own choice, such as
            `MLFLOW_TRACKING_URI`.
        registry_uri: The server of MLflow's model registry.
        experiment_name: The MLflow experiment, which is created if need be. By default it is
            `MLFLOW_EXPERIMENT_NAME`, `MLFLOW_EXPERIMENT_ID`, or MLflow's default experiment.
        tags: Tags for the MLflow run.
        tracking_token: The token that the server asks for.
        save_artifact: Whether a trial's folder is uploaded when it ends.
        log_params_on_trial_end: If true, the config is logged at a trial's end and not at its
            start, which suits a scheduler that changes it.
    """

    _transient = ("_client", "_token")
    # The URIs that were stored without their credentials.
    _stripped: tuple[str, ...] = ()

    @_arguments.spell_checked
    def __init__(
        self,
        tracking_uri: str | None = None,
        *,
        registry_uri: str | None = None,
        experiment_name: str | None = None,
        tags: Mapping[str, Any] | None = None,
        tracking_token: str | None = None,
        save_artifact: bool = False,
        log_params_on_trial_end: bool = False,
    ) -> None:
        imported("mlflow")
        self.tracking_uri, self.registry_uri = tracking_uri, registry_uri
        self.experiment_name, self.tags = experiment_name, dict(tags or {})
        self.should_save_artifact = save_artifact
        self.log_params_on_trial_end = log_params_on_trial_end
        self._token = tracking_token

    def __getstate__(self) -> dict[str, Any]:
        state = super().__getstate__()
        for name in ("tracking_uri", "registry_uri"):
            if isinstance(uri := state[name], str) and (bare := without_credentials(uri)) != uri:
                state[name] = bare
                state["_stripped"] = (*state.get("_stripped", ()), name)
        return state

    def _uris(self) -> tuple[str | None, ...]:
        given = (self.tracking_uri, self.registry_uri, os.environ.get("MLFLOW_TRACKING_URI"))
        return tuple(str(uri) for uri in given if uri)

    def setup(self, *arguments: Any, **info: Any) -> None:
        if self._token:
            os.environ["MLFLOW_TRACKING_TOKEN"] = self._token
        for name in self._stripped:
            setattr(self, name, _with_credentials_again(name, getattr(self, name)))
        self._stripped = ()
        with _hiding_credentials(*self._uris()):
            self._client = imported("mlflow").MlflowClient(self.tracking_uri, self.registry_uri)
            self._experiment = _experiment_id(self._client, self.experiment_name)
        super().setup()

    def log_trial_start(self, trial: Trial) -> None:
        self._later(self._open, trial.trial_id, str(trial), trial.config)

    def log_trial_result(self, iteration: int, trial: Trial, result: dict[str, Any]) -> None:
        # If the server refused the trial's start, its later results are not to be lost with it.
        self.log_trial_start(trial)
        self._later(self._log_metrics, trial.trial_id, reported(result), time.time())

    def log_trial_end(self, trial: Trial, failed: bool = False) -> None:
        self._later(self._wrap_up, trial.trial_id, trial.config, trial.local_path)
        super().log_trial_end(trial, failed)

    def _open(self, trial_id: str, name: str, config: dict[str, Any]) -> None:
        if trial_id in self._runs:
            return
        if earlier := self._client.search_runs([self._experiment], f"tags.trial_id = '{trial_id}'"):
            self._runs[trial_id] = earlier[0].info.run_id
            self._client.update_run(self._runs[trial_id], "RUNNING")
            return
        tags = {**self.tags, "trial_name": name, "trial_id": trial_id}
        run = self._client.create_run(self._experiment, tags=tags, run_name=name)
        self._runs[trial_id] = run.info.run_id
        if not self.log_params_on_trial_end:
            self._log_parameters(trial_id, config)

    def _log_parameters(self, trial_id: str, config: dict[str, Any]) -> None:
        entities = imported("mlflow.entities")
        listed = [entities.Param(_allowed(k), str(v)) for k, v in flattened(config)]
        for start in range(0, len(listed), _MOST_PARAMETERS):
            self._client.log_batch(self._runs[trial_id], params=listed[start:][:_MOST_PARAMETERS])

    def _log_metrics(self, trial_id: str, values: dict[str, Any], when: float) -> None:
        entities, step = imported("mlflow.entities"), int(values["training_iteration"])
        listed = [
            entities.Metric(_allowed(name), float(value), int(when * 1000), step)
            for name, value in values.items()
            if isinstance(value, numbers.Real)
        ]
        for start in range(0, len(listed), _MOST_METRICS):
            self._client.log_batch(self._runs[trial_id], metrics=listed[start:][:_MOST_METRICS])

    def _wrap_up(self, trial_id: str, config: dict[str, Any], folder: str) -> None:
        if trial_id in self._runs and self.log_params_on_trial_end:
            self._log_parameters(trial_id, config)
        if trial_id in self._runs and self.should_save_artifact:
            self._client.log_artifacts(self._runs[trial_id], folder)

    def _close(self, trial_id: str, status: str) -> None:
        if trial_id in self._runs:
            self._client.set_terminated(self._runs.pop(trial_id), status)


@_arguments.spell_checked
def setup_mlflow(
    config: Mapping[str, Any] | None = None,
    tracking_uri: str | None = None,
    registry_uri: str | None = None,
    experiment_id: str | None = None,
    experiment_name: str | None = None,
    tracking_token: str | None = None,
    artifact_location: str | None = None,
    run_name: str | None = None,
    create_experiment_if_not_exists: bool = False,
    tags: Mapping[str, Any] | None = None,
    rank_zero_only: bool = True,
) -> Any:
    """Starts an MLflow run inside a trial, and returns the `mlflow` module to log with.

    Args:
        config: Values to log as the run's parameters.
        tracking_uri: The MLflow server or folder. By default it is MLflow's own choice, such as
            `MLFLOW_TRACKING_URI`.
        registry_uri: The server of MLflow's model registry.
        experiment_id: The id of the MLflow experiment. It comes before `experiment_name`.
        experiment_name: The name of the MLflow experiment.
        tracking_token: The token that the server asks for.
        artifact_location: Where a newly created experiment keeps its artifacts.
        run_name: The name of the MLflow run. By default it is the trial's.
        create_experiment_if_not_exists: Whether an unknown `experiment_name` is created, or
            refused.
        tags: Tags for the MLflow run.
        rank_zero_only: If true, a trainer's workers other than rank 0 get a stand-in that does
            nothing.
    """
    mlflow, context = imported("mlflow"), _context.get_context()
    if rank_zero_only and context.get_world_rank() != 0:
        return mock.MagicMock()
    if tracking_token:
        os.environ["MLFLOW_TRACKING_TOKEN"] = tracking_token
    given = (tracking_uri, registry_uri, os.environ.get("MLFLOW_TRACKING_URI"))
    with _hiding_credentials(*(str(uri) for uri in given if uri)):
        if tracking_uri:
            mlflow.set_tracking_uri(tracking_uri)
        if registry_uri:
            mlflow.set_registry_uri(registry_uri)
        client = mlflow.MlflowClient()
        if not experiment_id:
            if (
                experiment_name
                and not create_experiment_if_not_exists
                and not client.get_experiment_by_name(experiment_name)
            ):
                raise ValueError(
                    f"MLflow has no experiment {experiment_name!r}. Pass "
                    "create_experiment_if_not_exists=True."
                )
            experiment_id = _experiment_id(client, experiment_name, artifact_location)
        # A reused worker still has its last trial's run.
        mlflow.end_run()
        mlflow.start_run(
            experiment_id=experiment_id, run_name=run_name or context.get_trial_name(), tags=tags
        )
        mlflow.log_params({_allowed(name): value for name, value in flattened(config or {})})
    return mlflow
