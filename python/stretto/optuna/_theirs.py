"""Takes objects of the real Optuna, which a script gets from a line such as
`from optuna.samplers import TPESampler`, for ours of the same name."""

import inspect
import types
import warnings
from typing import Any

_PLAIN = (type(None), int, float, str, tuple, list, dict, types.FunctionType)


def is_optunas(given: Any) -> bool:
    return type(given).__module__.startswith("optuna.")


def _seed_of(sampler: Any) -> int | None:
    lazy = getattr(sampler, "_rng", None) or getattr(sampler, "_cma_rng", None)
    if lazy is None:
        return int(sampler._seed)
    # NumPy's legacy generator begins its state with its seed.
    return None if lazy._rng is None else int(lazy._rng.get_state()[1][0])


def _changed_options(sampler: Any) -> dict[str, Any]:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        usual = vars(type(sampler)())
    return {
        name[1:]: value
        for name, value in vars(sampler).items()
        if (
            value != usual[name]
            if isinstance(value, _PLAIN)
            else type(value) is not type(usual[name])
        )
    }


def own_algorithm(given: Any, module: types.ModuleType) -> Any:
    """Optuna keeps each argument in an attribute of its name, after an underscore."""
    if not is_optunas(given):
        return given
    kind = getattr(module, type(given).__name__)
    parameters = inspect.signature(kind).parameters
    # Ours warns of those that it does not use.
    options = _changed_options(given) if "unused" in parameters else {}
    for name in parameters.keys() - {"unused", "seed"}:
        if (value := getattr(given, f"_{name}")) is not None or name == "wrapped_pruner":
            options[name] = own_algorithm(value, module)
    if "seed" in parameters:
        options["seed"] = _seed_of(given)
    return kind(**options)
