"""The ways in which a trial's resources can be written."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from stretto import _core
from stretto._shared import arguments as _arguments


class PlacementGroupFactory:
    """A trial's resources as several bundles, such as one for each process that it starts.

    The trial holds their sum, on one machine. For most trials, a plain dict in `with_resources`
    says the same.

    Args:
        bundles: A list of dicts of amounts, such as `[{"CPU": 1}, {"CPU": 2, "GPU": 1}]`.
        strategy: `"PACK"`, `"STRICT_PACK"` or `"SPREAD"`. They all mean one machine.
    """

    def __init__(self, bundles: Sequence[Mapping[str, float]], strategy: str = "PACK") -> None:
        if not isinstance(bundles, list | tuple) or not bundles:
            raise ValueError('bundles must be a list of dicts, such as [{"CPU": 1}].')
        spreads = strategy == "STRICT_SPREAD" and len(bundles) == 1
        if strategy not in ("PACK", "STRICT_PACK", "SPREAD") and not spreads:
            raise ValueError(f"A trial runs on one machine, so strategy cannot be {strategy!r}.")
        self.bundles = [dict(bundle) for bundle in bundles]
        self.strategy = strategy

    @property
    def required_resources(self) -> dict[str, float]:
        """The sum of the bundles."""
        return to_request(self).each.to_dict()

    @property
    def head_cpus(self) -> float:
        """The CPUs of the first bundle."""
        return float(self.bundles[0].get("CPU", 0))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, PlacementGroupFactory) and self.bundles == other.bundles

    def __hash__(self) -> int:
        return hash(tuple(frozenset(bundle.items()) for bundle in self.bundles))

    def __repr__(self) -> str:
        return f"PlacementGroupFactory({self.bundles!r})"


@dataclass(kw_only=True)
class ScalingConfig:
    """Says how many workers a trainer has, and what each of them needs.

    A worker is one of the processes that train a model together. Given to `with_resources`, this
    reserves the sum of all workers for one trial.

    Args:
        num_workers: The number of workers. With a range, `(least, most)`, the trainer grows and
            shrinks with the hardware that is free.
        use_gpu: If true, each worker needs one GPU. Otherwise it needs one CPU.
        resources_per_worker: Other amounts for each worker, such as `{"CPU": 4, "GPU": 0.5}`.
        placement_strategy: `"PACK"` uses as few machines as possible, and `"STRICT_PACK"` only one.
            `"SPREAD"` uses as many as possible, and `"STRICT_SPREAD"` one for each worker.
        trainer_resources: Further resources that are reserved when this is given to
            `with_resources`. A trainer has no process of its own, and reserves none.
        accelerator_type: On a Ray cluster, the kind of GPU that the workers need, such as `"A100"`.

    Examples:
        ```python
        from stretto import train

        scaling = train.ScalingConfig(num_workers=4, use_gpu=True, resources_per_worker={"CPU": 2})
        print(scaling.total_resources)
        ```
    """

    num_workers: int | tuple[int, int] = 1
    use_gpu: bool = False
    resources_per_worker: Mapping[str, float] | None = None
    placement_strategy: str = "PACK"
    trainer_resources: Mapping[str, float] | None = None
    accelerator_type: str | None = None

    @property
    def num_cpus_per_worker(self) -> float:
        """The CPUs that each worker needs."""
        return self._worker().get("CPU", 0)

    @property
    def num_gpus_per_worker(self) -> float:
        """The GPUs that each worker needs."""
        return self._worker().get("GPU", 0)

    @property
    def total_resources(self) -> dict[str, float]:
        """What all the workers need together."""
        return self._request().total().to_dict()

    def _worker(self) -> dict[str, float]:
        _arguments.instance("resources_per_worker", self.resources_per_worker, Mapping, "a dict")
        given = {
            name.upper() if name in ("cpu", "gpu") else name: amount
            for name, amount in (self.resources_per_worker or {}).items()
        }
        if self.use_gpu and given.get("GPU") == 0:
            raise ValueError("use_gpu is True, but resources_per_worker asks for 0 GPUs.")
        if self.accelerator_type:
            # A Ray cluster's nodes have this resource.
            given[f"accelerator_type:{self.accelerator_type}"] = 0.001
        return {"GPU" if self.use_gpu else "CPU": 1.0, **given}

    def _request(self) -> _core.Request:
        least, most = (
            _arguments.whole("num_workers", it) for it in _ends("num_workers", self.num_workers)
        )
        each = list(_quantities(self._worker()))
        if each != list(_quantities(self._worker(), end=1)):
            raise ValueError("resources_per_worker cannot hold a range. Give num_workers one.")
        return _core.Request.gang(each, least, self.placement_strategy).with_most_ranks(most)

    def as_placement_group_factory(self) -> PlacementGroupFactory:
        """Returns the same request as bundles: `trainer_resources`, and one for each worker."""
        workers = [self._worker()] * _arguments.whole("num_workers", self.num_workers)
        return PlacementGroupFactory(
            [self.trainer_resources or {}, *workers], self.placement_strategy
        )


ScalingConfig.__init__ = _arguments.spell_checked(ScalingConfig.__init__)  # type: ignore[method-assign]

Request = Mapping[str, float | tuple[float, float]] | PlacementGroupFactory | ScalingConfig


def _ends(name: str, amount: object) -> tuple[object, object]:
    if not isinstance(amount, tuple | list):
        return amount, amount
    if len(amount) != 2:
        raise ValueError(f"A range for {name} must be (least, most), not {amount!r:.60}.")
    return amount[0], amount[1]


def _quantities(bundle: Mapping[str, object], end: int = 0) -> Iterator[tuple[str, float]]:
    """`end` is 0 for the least of each range, and 1 for the most."""
    for name, amount in bundle.items():
        if name == "custom_resources" and isinstance(amount, Mapping):
            yield from _quantities(amount, end)
        elif amount is not None:
            yield (
                # The retired way to reserve for a trial's helpers.
                name.removeprefix("extra_") if name in ("extra_cpu", "extra_gpu") else str(name),
                _arguments.number(f"The amount of '{name}'", _ends(repr(name), amount)[end]),
            )


def to_request(resources: Request | _core.Request) -> _core.Request:
    if isinstance(resources, _core.Request):
        return resources
    if isinstance(resources, ScalingConfig):
        resources = resources.as_placement_group_factory()
    if isinstance(resources, PlacementGroupFactory):
        return _core.Request.lone([q for b in resources.bundles for q in _quantities(b)])
    if not isinstance(resources, Mapping):
        raise TypeError(f'Resources must be a dict such as {{"cpu": 2}}, not {resources!r:.60}.')
    least, most = list(_quantities(resources)), list(_quantities(resources, end=1))
    return _core.Request.lone(least).with_range([top for top in most if top not in least])
