"""Checkpoints that hold one model of a framework, in a temporary folder."""

import os
import tempfile
from typing import Any

from stretto._api.checkpoint import Checkpoint


class TorchCheckpoint(Checkpoint):
    MODEL_FILENAME = "model.pt"

    @classmethod
    def from_model(cls, model: Any) -> "TorchCheckpoint":
        import torch

        checkpoint = cls(tempfile.mkdtemp(prefix="checkpoint_"))
        torch.save(model, os.path.join(checkpoint.path, cls.MODEL_FILENAME))
        return checkpoint

    @classmethod
    def from_state_dict(cls, state_dict: dict[str, Any]) -> "TorchCheckpoint":
        """The weights of a model in DistributedDataParallel are stored as the bare model's."""
        if all(key.startswith("module.") for key in state_dict):
            state_dict = {key.removeprefix("module."): it for key, it in state_dict.items()}
        return cls.from_model(state_dict)

    def get_model(self, model: Any = None) -> Any:
        """The stored model, or `model` with the stored weights."""
        import torch

        with self.as_directory() as folder:
            path = os.path.join(folder, self.MODEL_FILENAME)
            stored = torch.load(path, map_location="cpu", weights_only=False)
        is_whole = isinstance(stored, torch.nn.Module)
        if model is None and not is_whole:
            raise ValueError("The checkpoint holds only weights. Pass a model to load them into.")
        if model is None:
            return stored
        model.load_state_dict(stored.state_dict() if is_whole else stored)
        return model


class XGBoostCheckpoint(Checkpoint):
    MODEL_FILENAME = "model.json"

    @classmethod
    def from_model(cls, booster: Any, *, path: str | None = None) -> "XGBoostCheckpoint":
        checkpoint = cls(path or tempfile.mkdtemp(prefix="checkpoint_"))
        booster.save_model(os.path.join(checkpoint.path, cls.MODEL_FILENAME))
        return checkpoint

    def get_model(self) -> Any:
        import xgboost

        with self.as_directory() as folder:
            return xgboost.Booster(model_file=os.path.join(folder, self.MODEL_FILENAME))
