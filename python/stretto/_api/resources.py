"""The ways in which a trial's resources can be written."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from stretto import _core
from stretto._shared import arguments as _arguments


class PlacementGroupFactory:
    """Several bundles of resources. A trial holds their sum on one machine, for its workers."""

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
        return to_request(self).each.to_dict()

    @property
    def head_cpus(self) -> float:
        return float(self.bundles[0].get("CPU", 0))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, PlacementGroupFactory) and self.bundles == other.bundles

    def __hash__(self) -> int:
        return hash(tuple(frozenset(bundle.items()) for bundle in self.bundles))

    def __repr__(self) -> str:
        return f"PlacementGroupFactory({self.bundles!r})"


@dataclass(kw_only=True)
class ScalingConfig:
    """A trainer's workers, and what each needs: 1 CPU, or with `use_gpu` 1 GPU.

    `num_workers` may be a range, (least, most). A trainer has no process of its own, so it
    reserves no `trainer_resources`. Given to `with_resources`, this reserves the sum of all.
    """

    num_workers: int | tuple[int, int] = 1
    use_gpu: bool = False
    resources_per_worker: Mapping[str, float] | None = None
    placement_strategy: str = "PACK"
    trainer_resources: Mapping[str, float] | None = None
    accelerator_type: str | None = None

    @property
    def num_cpus_per_worker(self) -> float:
        return self._worker().get("CPU", 0)

    @property
    def num_gpus_per_worker(self) -> float:
        return self._worker().get("GPU", 0)

    @property
    def total_resources(self) -> dict[str, float]:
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
