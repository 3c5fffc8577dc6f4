"""How a domain is drawn, as other libraries' searchers read it. The drawing itself is in C++."""

from typing import Any


class Sampler:
    def __str__(self) -> str:
        # Libraries tell samplers apart by this text.
        return type(self).__name__


class Uniform(Sampler):
    pass


class LogUniform(Sampler):
    def __init__(self, base: float = 10) -> None:
        self.base = base


class Normal(Sampler):
    def __init__(self, mean: float = 0.0, sd: float = 1.0) -> None:
        self.mean, self.sd = mean, sd


class Quantized(Sampler):
    def __init__(self, sampler: Sampler, q: float) -> None:
        self.sampler, self.q = sampler, q

    def get_sampler(self) -> Sampler:
        return self.sampler


def own_kind(sampler: type, place: str) -> Any:
    """Each class of domain has its own subclasses, by which libraries tell the domains apart."""
    names = {"__module__": "stretto.tune.search.sample", "__qualname__": place}
    return type(sampler.__name__, (sampler,), names)


class _BackwardsCompatibleNumpyRng:
    """A NumPy generator, under the name by which FLAML makes one. It takes a seed or another."""

    def __init__(self, generator_or_seed: Any = None) -> None:
        import numpy

        seed = generator_or_seed
        if seed is None or isinstance(seed, numpy.random.RandomState):
            seed = int.from_bytes((seed or numpy.random).bytes(8), "little")
        self.rng = numpy.random.default_rng(seed)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or name == "rng":
            raise AttributeError(name)
        return getattr(self.rng, name)
