"""Watches any Lightning Trainer that runs in a rank, however the user has set it up."""

import functools
import sys
import time
from typing import Any

from stretto._api import session as _session
from stretto._shared.versions import require_recent

PACKAGES = ("lightning.pytorch", "pytorch_lightning")


class _Observer:
    """Only the loader's own `next` is a wait for data: moving a batch waits for the GPU."""

    def __init__(self, trial: _session.RunningTrial, loader: Any, profiler: Any) -> None:
        from stretto._api.training.loader_watch import LoaderWatch

        self._meter = trial.meter()
        self._meter.watch_optimizers()
        self._watch = LoaderWatch(loader)
        self._waited = 0.0
        # Lightning tells its profiler, and no callback, when it asks the loader.
        for name, sign in (("start", -1), ("stop", 1)):
            own = getattr(type(profiler), name)
            setattr(profiler, name, functools.partial(self._time, own, sign, profiler))

    def _time(self, own: Any, sign: int, profiler: Any, action_name: str) -> None:
        if action_name.endswith("train_dataloader_next"):
            self._waited += sign * time.perf_counter()
        own(profiler, action_name)

    def on_train_batch_start(self, trainer: Any, module: Any, batch: Any, index: int) -> None:
        waited, self._waited = self._waited, 0.0
        if not self._meter.self_measured:
            self._watch.on_batch(batch, waited)

    def on_train_epoch_end(self, trainer: Any, module: Any) -> None:
        self._watch.on_epoch_end()
        self._meter.beat()


def _patch(lightning: Any) -> None:
    if not hasattr(lightning, "strategies"):
        require_recent(lightning.__name__.partition(".")[0])
    original = lightning.strategies.Strategy.on_train_start
    observer_class = type("StrettoObserver", (_Observer, lightning.Callback), {})

    @functools.wraps(original)
    def on_train_start(strategy: Any) -> None:
        original(strategy)
        trainer = strategy.lightning_module.trainer
        loader = trainer.train_dataloader
        while isinstance(loader, list | tuple | dict) and loader:
            loader = next(iter(loader.values() if isinstance(loader, dict) else loader))
        if _session.running:
            others = [it for it in trainer.callbacks if not isinstance(it, _Observer)]
            # First, so that the epoch is summed up before another callback reports it.
            trainer.callbacks = [
                observer_class(_session.running, loader, trainer.profiler),
                *others,
            ]

    lightning.strategies.Strategy.on_train_start = on_train_start
    lightning._observed_by_stretto = True
    if _session.running and (rank := _session.running.launch.rank).world_size:
        # As with GPUs, devices="auto" is one for each rank here. Otherwise each would train alone.
        lightning.accelerators.CPUAccelerator.auto_device_count = staticmethod(
            lambda: rank.local_size
        )


def observe_lightning() -> None:
    for name in PACKAGES:
        if (lightning := sys.modules.get(name)) and not hasattr(lightning, "_observed_by_stretto"):
            _patch(lightning)
