import atexit
import datetime
import os
import socket
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import torch
import torch.distributed as dist

from stretto import _core
from stretto._api import session as _session
from stretto._api.checkpoint import Checkpoint
from stretto._api.configs import RunConfig
from stretto._api.resources import ScalingConfig
from stretto._api.training.configs import BackendConfig, DataConfig
from stretto._api.training.devices import get_device
from stretto._api.training.lightning_observer import observe_lightning
from stretto._shared import arguments as _arguments
from stretto._shared.versions import release_of, require_recent
from stretto.train.data_parallel_trainer import DataParallelTrainer


def _meet(trial: _session.RunningTrial, timeout: datetime.timedelta) -> Any:
    """Rank 0 binds a port before naming it, so that gangs never race for one."""
    rank = trial.launch.rank
    serving = {}
    port = 0
    if rank.index == 0:
        host = rank.master_address if rank.node_count == 1 else ""
        family = socket.AF_INET6 if ":" in rank.master_address else socket.AF_INET
        listener = socket.create_server((host, 0), family=family, backlog=socket.SOMAXCONN)
        port = listener.getsockname()[1]
        serving = {"is_master": True, "master_listen_fd": listener.detach()}
    port = trial.session.meet(port)
    os.environ["MASTER_PORT"] = str(port)
    return dist.TCPStore(
        rank.master_address,
        port,
        rank.world_size,
        timeout=timeout,
        wait_for_workers=False,
        # Before that release, the newer server refuses a socket that is bound already.
        use_libuv=release_of("torch") >= (2, 8),
        **serving,
    )


@dataclass
class TorchConfig(BackendConfig):
    """Says how the workers of a `TorchTrainer` are connected.

    Args:
        backend: The backend of `torch.distributed`. By default it is `"nccl"` if each worker has a
            GPU of its own, and otherwise `"gloo"`.
        init_method: It has no effect, since workers always meet at a store that rank 0 serves.
        timeout_s: How many seconds a worker waits for the others in an operation such as
            `all_reduce`.
    """

    backend: str | None = None
    init_method: str = "env"
    timeout_s: float = 1800

    _sees_gangs_gpus = True

    def _backend_for(self, rank: _core.Rank, device: torch.device) -> str:
        if device.type != "cuda" or not rank.shares_gpus:
            return self.backend or ("nccl" if device.type == "cuda" else "gloo")
        if "nccl" in (self.backend or ""):
            raise ValueError(
                "NCCL needs a GPU for each worker, and these workers share one. Give each a whole "
                'GPU, or use TorchConfig(backend="gloo").'
            )
        if self.backend is None and rank.index == 0:
            print("These workers share a GPU, which NCCL refuses, so they use gloo.")
        return self.backend or "gloo"

    def _join(self, trial: _session.RunningTrial) -> None:
        rank, device = trial.launch.rank, get_device()
        if trial.launch.gpu_names and device.type != "cuda" and not trial.job.gpus_declared:
            raise RuntimeError(
                f"The workers were given GPUs, but torch {torch.__version__} can use none. Install "
                "a build of torch for this machine's CUDA driver, or set use_gpu=False."
            )
        # Otherwise gloo goes by the host's name, which may not resolve, or resolve to loopback.
        interface = os.environ["STRETTO_INTERFACE"] if rank.node_count > 1 else "lo"
        os.environ.setdefault("GLOO_SOCKET_IFNAME", interface)
        if device.type == "cuda":
            torch.cuda.set_device(device)
            os.environ.setdefault("TORCH_NCCL_ASYNC_ERROR_HANDLING", "1")
        else:
            # Without it, Hugging Face's Trainer takes ranks on CPUs for separate runs.
            os.environ.setdefault("ACCELERATE_USE_CPU", "true")
        os.environ["ACCELERATE_TORCH_DEVICE"] = str(device)
        timeout = datetime.timedelta(seconds=_arguments.seconds("timeout_s", self.timeout_s))
        # It must outlive the group, which the loop may destroy and set up again.
        self._store = _meet(trial, timeout)
        dist.init_process_group(
            self._backend_for(rank, device),
            store=dist.PrefixStore("stretto", self._store),
            rank=rank.index,
            world_size=rank.world_size,
            timeout=timeout,
        )
        observe_lightning()
        trial.meter().watch_optimizers()

    def _finish(self) -> None:
        # Not before the whole gang has returned: another rank may still be receiving.
        atexit.register(lambda: dist.is_initialized() and dist.destroy_process_group())


class TorchTrainer(DataParallelTrainer):
    """Trains a PyTorch model with several worker processes, on one machine or many.

    When your function starts, the workers are already in one `torch.distributed` process group. You
    can call `fit`, give the trainer to a `Tuner`, or build and fit it inside a trial.

    Args:
        train_loop_per_worker: The function that each worker runs. It takes no argument, or the
            config.
        train_loop_config: The config that the function is given.
        torch_config: The backend and the timeout of the process group.
        scaling_config: How many workers there are, and what each needs. By default there is one.
        run_config: Where the results go, which checkpoints are kept, and whether failures are
            retried.
        datasets: Datasets from `stretto.data`, by name. A worker gets its part of each from
            `train.get_dataset_shard`.
        dataset_config: Which datasets are divided among the workers. By default all are.
        metadata: A dict that the workers can read with `train.get_context().get_metadata()`.
        resume_from_checkpoint: What `train.get_checkpoint()` returns until the run has saved its
            own.

    Examples:
        ```python
        import torch

        from stretto import train
        from stretto.train.torch import TorchTrainer, prepare_data_loader, prepare_model

        def loop(config):
            x = torch.linspace(-1, 1, 64).unsqueeze(1)
            rows = torch.utils.data.TensorDataset(x, 3 * x)
            loader = prepare_data_loader(torch.utils.data.DataLoader(rows, 8, shuffle=True))
            model = prepare_model(torch.nn.Linear(1, 1))
            optimizer = torch.optim.SGD(model.parameters(), lr=config["lr"])
            for epoch in range(5):
                for inputs, targets in loader:
                    loss = torch.nn.functional.mse_loss(model(inputs), targets)
                    optimizer.zero_grad()
                    loss.backward()
                    optimizer.step()
                train.report({"loss": loss.item()})

        scaling = train.ScalingConfig(num_workers=2)
        result = TorchTrainer(loop, train_loop_config={"lr": 0.3}, scaling_config=scaling).fit()
        print(result.metrics["loss"])
        ```
    """

    @_arguments.spell_checked
    def __init__(
        self,
        train_loop_per_worker: Callable[..., Any],
        *,
        train_loop_config: Mapping[str, Any] | None = None,
        torch_config: TorchConfig | None = None,
        scaling_config: ScalingConfig | None = None,
        run_config: RunConfig | None = None,
        datasets: Mapping[str, Any] | None = None,
        dataset_config: DataConfig | None = None,
        metadata: Mapping[str, Any] | None = None,
        resume_from_checkpoint: Checkpoint | None = None,
    ) -> None:
        require_recent("torch")
        _arguments.instance("torch_config", torch_config, TorchConfig, "a TorchConfig")
        super().__init__(
            train_loop_per_worker,
            train_loop_config=train_loop_config,
            backend_config=torch_config or TorchConfig(),
            scaling_config=scaling_config,
            run_config=run_config,
            datasets=datasets,
            dataset_config=dataset_config,
            metadata=metadata,
            resume_from_checkpoint=resume_from_checkpoint,
        )
