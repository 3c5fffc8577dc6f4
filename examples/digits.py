"""Tunes a neural network on scikit-learn's handwritten digits, stopping weak trials early."""

import pickle
import tempfile
from pathlib import Path

from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split
from sklearn.neural_network import MLPClassifier

from stretto import tune
from stretto.tune.schedulers import ASHAScheduler

images, labels = load_digits(return_X_y=True)
x_rest, x_test, y_rest, y_test = train_test_split(
    images / 16, labels, test_size=0.2, random_state=0
)
x_train, x_valid, y_train, y_valid = train_test_split(
    x_rest, y_rest, test_size=0.25, random_state=0
)


def train(config):
    model = MLPClassifier(
        hidden_layer_sizes=[config["width"]] * config["layers"],
        learning_rate_init=config["lr"],
        alpha=config["weight_decay"],
        batch_size=config["batch"],
    )
    if checkpoint := tune.get_checkpoint():
        model = load(checkpoint)
    while True:
        model.partial_fit(x_train, y_train, classes=range(10))
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, "model.pkl").write_bytes(pickle.dumps(model))
            tune.report(
                {"accuracy": model.score(x_valid, y_valid)},
                checkpoint=tune.Checkpoint.from_directory(folder),
            )


def load(checkpoint):
    return pickle.loads(Path(checkpoint.path, "model.pkl").read_bytes())


results = tune.Tuner(
    train,
    param_space={
        "lr": tune.loguniform(1e-5, 1e-1),
        "weight_decay": tune.loguniform(1e-6, 1),
        "width": tune.choice([32, 64, 128, 256]),
        "layers": tune.randint(1, 4),
        "batch": tune.choice([16, 32, 64, 128]),
    },
    tune_config=tune.TuneConfig(
        metric="accuracy",
        mode="max",
        num_samples=60,
        scheduler=ASHAScheduler(max_t=27, reduction_factor=3),
        seed=0,
    ),
    run_config=tune.RunConfig(checkpoint_config=tune.CheckpointConfig(num_to_keep=1)),
).fit()

best = results.get_best_report()
print(f"\nBest configuration: {best.config}")
print(f"Held-out accuracy: {load(best.checkpoint).score(x_test, y_test):.1%}")
