"""Turns the user's searcher into a native one."""

from typing import Any

from stretto import _arguments, _core
from stretto._objects.opaque import Codec
from stretto.tune.search import BasicVariantGenerator
from stretto.tune.search.sample import _drawn_seed

_SEARCHERS = {"random": BasicVariantGenerator, "variant_generator": BasicVariantGenerator}


def set_searcher(settings: _core.Settings, given: Any, codec: Codec) -> None:
    searcher = _arguments.by_name("search_alg", given, _SEARCHERS)
    _arguments.instance("search_alg", searcher, BasicVariantGenerator, "one of stretto.tune.search")
    settings.searcher = _core.Spec("variants", searcher._options, codec.encode)
    if searcher.max_concurrent:
        settings.max_concurrent = _arguments.whole("max_concurrent", searcher.max_concurrent)
    if searcher._random_state is not None:
        settings.search_seed = _drawn_seed(searcher._random_state)
