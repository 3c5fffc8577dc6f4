"""Has the agent start the ranks that Lightning would start for `Trainer(devices=2)`.

Lightning would run the main script again, which here would start another sweep.
"""

import contextlib
import os
import sys
from typing import Any

from stretto._api import session as _session
from stretto._worker import imports
from stretto._worker.threads import set_thread_count

_PACKAGES = ("lightning.pytorch", "lightning.fabric", "pytorch_lightning", "lightning_fabric")
_LAUNCHERS = [f"{package}.strategies.launchers.subprocess_script" for package in _PACKAGES]


def observe(trial: _session.RunningTrial) -> None:
    """Each rank sends its stats, from which the engine finds deadlocks and unsplit data."""
    from stretto._api.training.lightning_observer import observe_lightning

    trial.meter()
    observe_lightning()


def _patch_launcher(module: str) -> None:
    launcher_class = sys.modules[module]._SubprocessScriptLauncher
    original = launcher_class._call_children_scripts

    def start_ranks(launcher: Any) -> None:
        trial, size = _session.running, launcher.num_processes
        assert trial is not None
        # With one process, Lightning sets the ranks' variables and starts nothing.
        launcher.num_processes = 1
        try:
            original(launcher)
        finally:
            launcher.num_processes = size
        os.environ["WORLD_SIZE"] = str(size * launcher.num_nodes)
        if size > 1 and (threads := trial.session.add_ranks(size)):
            set_thread_count(threads)
        observe(trial)

    launcher_class._call_children_scripts = start_ranks


def _prefer_ddp(module: str) -> None:
    """Lightning 1.9 would spawn its ranks by default, and those could not report."""
    connector = getattr(sys.modules[module], "AcceleratorConnector", None)
    if choose := getattr(connector, "_choose_strategy", None):
        connector._choose_strategy = (  # type: ignore[union-attr]
            lambda self: "ddp" if (chosen := choose(self)) == "ddp_spawn" else chosen
        )


def replace_launchers() -> None:
    """Call it before Lightning is imported."""
    connectors = "pytorch_lightning.trainer.connectors"
    imports.call_after_import(f"{connectors}.accelerator_connector", _prefer_ddp)
    for module in _LAUNCHERS:
        imports.call_after_import(module, _patch_launcher)


def refuse_ranks(undo: contextlib.ExitStack) -> None:
    """For a replay, which has no agent to start them."""

    def patch(module: str) -> None:
        launcher_class = sys.modules[module]._SubprocessScriptLauncher
        original = launcher_class._call_children_scripts

        def refuse(launcher: Any) -> None:
            if launcher.num_processes > 1:
                raise RuntimeError(
                    f"A replay is one process, and Lightning wants {launcher.num_processes}. Pass "
                    "devices=1 to its Trainer for the replay."
                )
            original(launcher)

        launcher_class._call_children_scripts = refuse
        undo.callback(setattr, launcher_class, "_call_children_scripts", original)

    for module in _LAUNCHERS:
        if module in sys.modules:
            patch(module)
        else:
            imports.call_after_import(module, patch)
