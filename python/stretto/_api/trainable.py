"""The two forms of trainable, and what can be bound to them."""

import functools
import inspect
import os
import warnings
from collections.abc import Callable
from typing import Any

from stretto._api import context as _context
from stretto._api.checkpoint import _DICT_CHECKPOINT, Checkpoint
from stretto._api.resources import PlacementGroupFactory, Request, to_request
from stretto._api.retired import retired_parameters
from stretto._shared import arguments as _arguments
from stretto._shared.objects import stored_pickles

_registered: dict[str, Any] = {}


class Trainable:
    """The base of a trial that is written as a class, as an alternative to a function.

    Write `setup` and `step`. The run calls `step` again and again, until a stop rule or the
    scheduler ends the trial, or a step returns `done=True`. Add `save_checkpoint` and
    `load_checkpoint` to let it resume.

    Args:
        config: The trial's hyperparameters. The run passes them.

    Examples:
        ```python
        from stretto import tune

        class Descent(tune.Trainable):
            def setup(self, config):
                self.x = 1.0

            def step(self):
                self.x -= self.config["lr"] * 2 * self.x
                return {"loss": self.x**2}

        config = tune.RunConfig(stop={"training_iteration": 5})
        tune.Tuner(Descent, param_space={"lr": 0.1}, run_config=config).fit()
        ```
    """

    # What with_parameters passes to setup().
    _parameters: dict[str, Any] = {}  # noqa: RUF012

    def __init__(self, config: dict[str, Any] | None = None) -> None:
        self.config = config if config is not None else {}
        self._iteration = 0
        self.setup(self.config, **self._parameters)

    def setup(self, config: dict[str, Any]) -> None:
        """Builds the model. It is called once, before any step and any checkpoint is loaded.

        Args:
            config: The trial's hyperparameters.
        """

    def step(self) -> dict[str, Any]:
        """Trains for one iteration and returns its metrics."""
        raise NotImplementedError(f"{type(self).__name__} must define step().")

    def save_checkpoint(self, checkpoint_dir: str) -> Any:
        """Writes the state into a folder, or returns it as a dict.

        Args:
            checkpoint_dir: An empty folder to write into.
        """
        raise NotImplementedError(f"{type(self).__name__} must define save_checkpoint().")

    def load_checkpoint(self, checkpoint: Any) -> None:
        """Goes back to a state that `save_checkpoint` saved.

        Args:
            checkpoint: The dict that it returned, or else the folder that it wrote into.
        """
        raise NotImplementedError(f"{type(self).__name__} must define load_checkpoint().")

    def reset_config(self, new_config: dict[str, Any]) -> bool:
        """With `reuse_actors`, takes on another trial without building a new instance.

        Args:
            new_config: The next trial's hyperparameters.

        Returns:
            True if this instance is ready for that trial. With false, a new one is built.
        """
        return False

    def cleanup(self) -> None:
        """Frees what `setup` took. It is called once, when the instance is no longer needed."""

    @property
    def iteration(self) -> int:
        """How many steps have been completed."""
        return self._iteration

    training_iteration = iteration

    @property
    def logdir(self) -> str:
        """The folder that holds the trial's results."""
        return _context.get_context().get_trial_dir() or os.getcwd()

    @property
    def trial_id(self) -> str:
        """The trial's id, or "default" outside a run."""
        return _context.get_context().get_trial_id() or "default"

    @property
    def trial_name(self) -> str:
        """The trial's name, or "default" outside a run."""
        return _context.get_context().get_trial_name() or "default"

    @property
    def trial_resources(self) -> PlacementGroupFactory | None:
        """The resources that the trial holds."""
        return _context.get_context().get_trial_resources()

    def get_config(self) -> dict[str, Any]:
        """Returns the trial's hyperparameters."""
        return self.config

    @classmethod
    def default_resource_request(cls, config: dict[str, Any]) -> Request | None:
        """Returns what a trial needs, such as `{"cpu": 2}`, unless `with_resources` says so.

        Args:
            config: The trial's hyperparameters.
        """
        return None

    def train(self) -> dict[str, Any]:
        """Runs one step outside a run, and returns its metrics."""
        result = dict(self.step())
        self._iteration += 1
        return {"training_iteration": self._iteration, "done": False, **result}

    def save(self, checkpoint_dir: str | None = None) -> Checkpoint:
        """Saves the state outside a run, and returns the checkpoint.

        Args:
            checkpoint_dir: The folder to save into. Without one, a temporary folder is made.
        """
        import tempfile

        folder = os.path.abspath(checkpoint_dir or tempfile.mkdtemp(prefix="checkpoint_"))
        os.makedirs(folder, exist_ok=True)
        save_into(self, folder)
        return Checkpoint(folder)

    def stop(self) -> None:
        """Calls `cleanup`, outside a run."""
        self.cleanup()

    def restore(self, checkpoint: Checkpoint | str) -> None:
        """Loads a checkpoint, as a resumed trial does.

        Args:
            checkpoint: A checkpoint, or the path of its folder.
        """
        given = checkpoint if isinstance(checkpoint, Checkpoint) else Checkpoint(checkpoint)
        folder = given.path if given._filesystem is None else given.to_directory()
        try:
            with open(os.path.join(folder, _DICT_CHECKPOINT), "rb") as file:
                state = stored_pickles.load(file)
        except FileNotFoundError:
            state = folder
        self.load_checkpoint(state)


def save_into(instance: Trainable, folder: str) -> None:
    state = instance.save_checkpoint(folder)
    if isinstance(state, dict):
        with open(os.path.join(folder, _DICT_CHECKPOINT), "wb") as file:
            stored_pickles.dump(state, file)
    elif state is not None and not (
        isinstance(state, str | os.PathLike) and os.path.abspath(state).startswith(folder)
    ):
        raise TypeError(
            "save_checkpoint() must write into the folder that it is given, or return a dict. "
            f"It returned {state!r:.80}."
        )


def overrides(cls: type[Trainable], method: str) -> bool:
    return getattr(cls, method) is not getattr(Trainable, method)


class Bound:
    """A trainable with its parameters and resources. One that wraps a function can be called."""

    def __init__(self, trainable: Any) -> None:
        name = trainable if isinstance(trainable, str) and trainable in _registered else None
        trainable = _registered[name] if name else trainable
        if hasattr(trainable, "_as_trainable") and not isinstance(trainable, type):
            trainable = trainable._as_trainable()
        wrapped = isinstance(trainable, Bound)
        self.target: Any = trainable.target if wrapped else _checked(trainable)
        self.parameters: dict[str, Any] = dict(trainable.parameters) if wrapped else {}
        self.resources: Request | Callable[[dict[str, Any]], Any] | None = (
            trainable.resources if wrapped else None
        )
        self.is_class = isinstance(self.target, type)
        self.__name__: str = name or (trainable.__name__ if wrapped else _name_of(self.target))
        if self.is_class and self.resources is None and _asks_for_resources(self.target):
            self.resources = functools.partial(_default_request, self.target)

    def __call__(self, config: dict[str, Any], **more: Any) -> Any:
        if self.is_class:
            return self.as_class()(config)
        return self.target(config, **{**self.parameters, **more})

    @property
    def is_gang(self) -> bool:
        return hasattr(self.target, "_plain_space")

    def plain_space(self, space: Any) -> Any:
        return self.target._plain_space(space) if self.is_gang else space

    def as_class(self) -> type[Trainable]:
        if not self.parameters:
            return self.target  # type: ignore[no-any-return]
        return type(self.target.__name__, (self.target,), {"_parameters": self.parameters})

    def retired_parameters(self) -> list[str]:
        return [] if self.is_class else retired_parameters(self.target, self.parameters)

    def check_signature(self) -> None:
        function = functools.partial(self.target.setup, None) if self.is_class else self.target
        try:
            signature = inspect.signature(function, follow_wrapped=False)
        except (TypeError, ValueError):
            return
        try:
            signature.bind({}, **self.parameters, **dict.fromkeys(self.retired_parameters()))
        except TypeError as error:
            name = f"{self.__name__}.setup" if self.is_class else self.__name__
            call = ", ".join(["config", *(f"{key}=..." for key in self.parameters)])
            raise TypeError(
                f"A trial calls {name}({call}), which does not fit {name}{signature}: {error}. "
                "The first argument is the config; give others with tune.with_parameters."
            ) from None


def _asks_for_resources(cls: type[Trainable]) -> bool:
    return any(
        "default_resource_request" in vars(base) for base in cls.__mro__ if base is not Trainable
    )


def _default_request(cls: type[Trainable], config: dict[str, Any]) -> Request:
    return cls.default_resource_request(config) or {"cpu": 1}


def _name_of(target: Any) -> str:
    while isinstance(target, functools.partial):
        target = target.func
    return str(getattr(target, "__name__", type(target).__name__)).strip("<>")


def _checked(trainable: Any) -> Any:
    advice = "Pass a function that takes a config, builds the model from it, and trains it."
    kind = type(trainable).__name__
    _arguments.refuse_ray_object("The trainable", trainable)
    if isinstance(trainable, type):
        if not issubclass(trainable, Trainable):
            raise TypeError(f"The class {trainable.__name__} is not a tune.Trainable. {advice}")
        if not overrides(trainable, "step"):
            raise TypeError(f"{trainable.__name__} must define step(), which returns metrics.")
        if hasattr(trainable, "log_result"):
            warnings.warn(
                f"Stretto does not call {trainable.__name__}.log_result. Call it from step().",
                stacklevel=1,
            )
    elif isinstance(trainable, Trainable):
        raise TypeError(f"The trainable is an instance of {kind}. Pass the class itself.")
    elif hasattr(trainable, "state_dict") or (
        hasattr(trainable, "fit") and not callable(trainable)
    ):
        raise TypeError(f"The trainable is a model instance ({kind}), not a function. {advice}")
    elif isinstance(trainable, str):
        raise TypeError(
            f"The trainable is the string {trainable!r}, which register_trainable has not been "
            f"given; Stretto has no RLlib. {advice}"
        )
    elif not callable(trainable):
        raise TypeError(
            f"The trainable is {trainable!r:.60} ({kind}), not a function. If you wrote "
            "train(config), pass train itself, without calling it."
        )
    elif inspect.iscoroutinefunction(trainable):
        raise TypeError("The trainable is async. Pass a plain function that calls asyncio.run().")
    return trainable


def register_trainable(name: str, trainable: Any, warn: bool = True) -> None:
    """Lets a run be given a name in place of the trainable.

    Args:
        name: The name to pass to `Tuner` or `run`.
        trainable: The function or `Trainable` class that it stands for.
        warn: It has no effect, and is there for scripts written for Ray.
    """
    _registered[name] = Bound(trainable)


def with_parameters(trainable: Any, /, **parameters: Any) -> Bound:
    """Passes large objects, such as a dataset, to every trial.

    The trials on a machine share one copy, and the objects are in no config and no result.

    Args:
        trainable: A function or a `Trainable` class.
        **parameters: The objects. The function, or the class's `setup`, gets them as keyword
            arguments after the config.

    Returns:
        A trainable to give to a `Tuner`.

    Examples:
        ```python
        from stretto import tune

        def train(config, data):
            tune.report({"loss": sum((x - config["mean"]) ** 2 for x in data)})

        trainable = tune.with_parameters(train, data=[1.0, 2.0, 6.0])
        tune.Tuner(trainable, param_space={"mean": tune.uniform(0, 5)}).fit()
        ```
    """
    bound = Bound(trainable)
    bound.parameters.update(parameters)
    return bound


def with_resources(
    trainable: Any, resources: Request | Callable[[dict[str, Any]], Request]
) -> Bound:
    """Says what hardware each trial needs. Without this, a trial needs one CPU.

    As many trials run at once as fit. A trial sees only its own GPUs.

    Args:
        trainable: A function or a `Trainable` class.
        resources: A dict with amounts of `"cpu"`, `"gpu"`, `"memory"` in bytes, and resources that
            you have declared in `stretto.init`. It may also be a function that returns such a dict
            for a config. A fraction, as in `{"gpu": 0.5}`, lets trials share a GPU. With a range,
            as in `{"gpu": (1, 8)}`, a trial grows while no waiting trial can use what is free.

    Returns:
        A trainable to give to a `Tuner`.

    Examples:
        ```python
        from stretto import tune

        def train(config):
            print(tune.get_context().get_trial_resources())

        tune.Tuner(tune.with_resources(train, {"cpu": 1, "memory": 2**30})).fit()
        ```
    """
    if not callable(resources):
        to_request(resources)
    bound = Bound(trainable)
    if bound.is_gang:
        raise TypeError("A trainer's resources come from its ScalingConfig, not with_resources.")
    bound.resources = resources
    return bound
