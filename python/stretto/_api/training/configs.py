"""How a trainer's workers meet, and how its datasets are split."""

from collections.abc import Mapping, Sequence
from typing import Any

from stretto._api import session as _session
from stretto._shared import arguments as _arguments


class BackendConfig:
    """Gives workers the environment variables that `torchrun` would, and connects nothing."""

    _sees_gangs_gpus = False

    def _join(self, trial: _session.RunningTrial) -> None:
        pass

    def _finish(self) -> None:
        pass


class DataConfig:
    """Says how a trainer's datasets are divided among its workers.

    Args:
        datasets_to_split: The names of the datasets to divide, or `"all"`. Every worker reads the
            whole of any other.
        execution_options: It has no effect, and is there for scripts written for Ray.
        enable_shard_locality: It has no effect, since each worker reads its own rows.
        keep_all_rows: By default all workers get equally many rows, and the remainder is skipped.
            The datasets named here, or `"all"`, skip none, which suits validation.
    """

    @_arguments.spell_checked
    def __init__(
        self,
        datasets_to_split: str | Sequence[str] = "all",
        execution_options: object = None,
        enable_shard_locality: bool = True,
        *,
        keep_all_rows: str | Sequence[str] = (),
    ) -> None:
        self._names = {"datasets_to_split": datasets_to_split, "keep_all_rows": keep_all_rows}
        for argument, names in self._names.items():
            if names != "all" and not isinstance(names, list | tuple | set):
                raise TypeError(f'{argument} must be "all" or a list of names, not {names!r}.')

    def _lists(self, argument: str, name: str) -> bool:
        return self._names[argument] == "all" or name in self._names[argument]

    def _check(self, datasets: Mapping[str, Any]) -> None:
        if hasattr(self, "configure"):
            raise TypeError(
                f"Stretto does not call {type(self).__name__}.configure. Pass "
                "DataConfig(datasets_to_split=[]), and choose each rank's rows in the loop."
            )
        for argument, names in self._names.items():
            if names != "all" and (unknown := set(names) - set(datasets)):
                raise ValueError(
                    f"{argument} names {min(unknown)!r}, but the datasets are {list(datasets)}."
                )

    def _shards(self, datasets: Mapping[str, Any]) -> dict[str, Any]:
        return {
            name: dataset.shard(keep_all_rows=self._lists("keep_all_rows", name))
            if self._lists("datasets_to_split", name)
            else dataset.iterator()
            for name, dataset in datasets.items()
        }
