"""Searchers, which propose the configs to try. Pass one as `TuneConfig(search_alg=...)`."""

from stretto._shared import ray_names as _ray_names
from stretto.tune.search._models import (
    AutoSearch,
    CMAESSearch,
    ForestSearch,
    GPSearch,
    QuantileTreeSearch,
    SobolSearch,
    TPESearch,
)
from stretto.tune.search._names import create_searcher
from stretto.tune.search.basic_variant import BasicVariantGenerator, SearchAlgorithm
from stretto.tune.search.concurrency_limiter import ConcurrencyLimiter
from stretto.tune.search.repeater import Repeater
from stretto.tune.search.sample import grid_search
from stretto.tune.search.searcher import Searcher

__all__ = [
    "AutoSearch",
    "BasicVariantGenerator",
    "CMAESSearch",
    "ConcurrencyLimiter",
    "ForestSearch",
    "GPSearch",
    "QuantileTreeSearch",
    "Repeater",
    "SearchAlgorithm",
    "Searcher",
    "SobolSearch",
    "TPESearch",
    "create_searcher",
    "grid_search",
]
_ray_names.complete(globals())
