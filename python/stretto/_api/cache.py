"""`@stretto.cache`: set-up that runs once on a node, and whose result all trials share."""

import contextlib
import functools
import os
import sys
import time
import types
from collections.abc import Callable
from typing import Any, ParamSpec, TypeVar, cast

from stretto import _core

_Arguments = ParamSpec("_Arguments")
_Result = TypeVar("_Result")


def _running_trial() -> Any:
    return getattr(sys.modules.get("stretto._api.session"), "running", None)


class _Cached:
    __wrapped__: Callable[..., Any]
    __qualname__: str

    def __init__(self, function: Callable[..., Any]) -> None:
        self.__qualname__ = type(function).__qualname__
        functools.update_wrapper(self, function, updated=())
        self._results: dict[object, Any] = {}
        self._trial = _running_trial()

    def __get__(self, instance: object, owner: type | None = None) -> Any:
        return self if instance is None else types.MethodType(self, instance)

    def __reduce__(self) -> str | tuple[Any, ...]:
        module = sys.modules.get(self.__module__) if self.__module__ != "__main__" else None
        found: object = functools.reduce(
            lambda owner, name: getattr(owner, name, None), self.__qualname__.split("."), module
        )
        return self.__qualname__ if found is self else (cache, (self.__wrapped__,))

    def __call__(self, /, *arguments: Any, **named: Any) -> Any:
        import inspect

        from stretto._shared.objects.call_key import CallKey

        started = time.monotonic()
        # The next trial in a reused process must not see what this one has written.
        if (trial := _running_trial()) is not self._trial:
            self._trial, self._results = trial, {}
        bound = inspect.signature(self.__wrapped__).bind(*arguments, **named)
        bound.apply_defaults()
        compute = functools.partial(self.__wrapped__, *arguments, **named)
        keys, folder = CallKey(self.__qualname__), os.environ.get("STRETTO_CACHE_SERVER")
        own_key = keys.in_this_process(bound.arguments)
        if own_key in self._results:
            return self._results[own_key]
        if folder is None and trial is None:
            return self._results.setdefault(own_key, compute())

        key, seed = keys.of(self.__wrapped__, bound.arguments)
        if folder is None:
            # A replay has no other trial to share with, and must draw as the trial did.
            return self._results.setdefault(own_key, _compute_apart(compute, seed))
        try:
            with contextlib.closing(_core.CacheCall(folder)) as call:
                result = self._share(call, key, functools.partial(_compute_apart, compute, seed))
        finally:
            if trial is not None:
                trial.session.note_cached_call(time.monotonic() - started)
        return self._results.setdefault(own_key, result)

    def _share(self, call: _core.CacheCall, key: str, compute: Callable[[], Any]) -> Any:
        from stretto._shared.objects import blob
        from stretto._shared.objects.pickle_errors import pickled

        answer = call.ask(key, self.__qualname__)
        if not answer.path and not answer.contents:
            result = compute()
            refusal = (
                f"The result of {self.__qualname__}() cannot be shared between trials: {{}}. "
                "Return plain data, and make that part outside the cached function."
            )
            written = pickled(result, "result", refusal, on_cpu=True)
            answer = call.offer(written.size, written.small_contents(), False)
            if answer.file_to_fill:
                with open(answer.file_to_fill, "r+b") as file:
                    written.write(file.fileno(), 0)
                answer = call.offer(written.size, b"", True)
            if not answer.path and not answer.contents:
                return result
        return blob.load_locked(answer.path) if answer.path else blob.loads(answer.contents)


def _compute_apart(compute: Callable[[], Any], seed: int) -> Any:
    """Neither the result nor the trial's own draws may depend on which trial computes."""
    from stretto._standalone.generators import drawing_from

    trial = _running_trial()
    with trial.seeds.lent(seed) if trial else contextlib.nullcontext(), drawing_from(seed):
        return compute()


def cache(function: Callable[_Arguments, _Result]) -> Callable[_Arguments, _Result]:
    """Makes a function run once on each machine for the same arguments, for all trials.

    The first trial to call it computes the result while the others wait. All of them then share one
    copy of its arrays, tensors and Arrow data. What a trial writes to the result stays private.
    Outside a run it only remembers its results, as `functools.cache` does.

    Args:
        function: The slow set-up, such as loading or tokenising data. Its result must be picklable.

    Examples:
        ```python
        import stretto
        from stretto import tune

        @stretto.cache
        def squares(count):
            return [number**2 for number in range(count)]

        def train(config):
            tune.report({"score": squares(1000)[config["index"]]})

        tune.Tuner(train, param_space={"index": tune.grid_search([1, 2, 3])}).fit()
        ```
    """
    if not callable(function) or isinstance(function, type):
        raise TypeError(
            f"stretto.cache takes a function, not {function!r}. Write @stretto.cache, with no "
            "brackets, above its definition."
        )
    return cast(Callable[_Arguments, _Result], _Cached(function))
