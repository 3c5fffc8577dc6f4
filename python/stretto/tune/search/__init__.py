"""Searchers: they propose the configs."""

from stretto.tune.search.basic_variant import BasicVariantGenerator
from stretto.tune.search.sample import grid_search

__all__ = ["BasicVariantGenerator", "grid_search"]
