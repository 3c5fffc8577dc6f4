"""Tunes XGBoost with BOHB on every node of a Slurm job.

    sbatch bohb_slurm.sbatch
    python bohb_slurm.py --cpus 1 --trials 30 --rows 5000    # The same script, on one machine.

Nothing here is about Slurm: inside a job, the run finds the nodes by itself. BOHB gives many
configurations a few trees, lets the best of them add more, and learns which to try next.
"""

import argparse
import collections
import tempfile

import xgboost
from sklearn.datasets import make_classification

import stretto
from stretto import tune
from stretto.tune.schedulers import HyperBandForBOHB
from stretto.tune.search.bohb import TuneBOHB

parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
parser.add_argument("--cpus", type=int, default=4, help="for each trial")
parser.add_argument("--trials", type=int, default=200)
parser.add_argument("--rows", type=int, default=200_000)
args = parser.parse_args()


@stretto.cache  # It runs once on each node, and that node's trials share the arrays.
def load_data(rows):
    x, y = make_classification(rows, n_features=30, n_informative=15, random_state=0)
    cut = rows * 4 // 5
    return x[:cut], y[:cut], x[cut:], y[cut:]


def boost(config):
    x_train, y_train, x_valid, y_valid = load_data(args.rows)
    training, validation = xgboost.DMatrix(x_train, y_train), xgboost.DMatrix(x_valid)
    model = None
    # There is a checkpoint if the trial's node was lost, or the job was requeued.
    if checkpoint := tune.get_checkpoint():
        model = xgboost.Booster(model_file=f"{checkpoint.path}/model.ubj")
    while True:  # The scheduler ends the trial, inside report().
        model = xgboost.train(config, training, num_boost_round=10, xgb_model=model)
        error = ((model.predict(validation) > 0.5) != y_valid).mean()
        with tempfile.TemporaryDirectory() as folder:
            model.save_model(f"{folder}/model.ubj")
            tune.report({"error": error}, checkpoint=tune.Checkpoint.from_directory(folder))


results = tune.Tuner(
    tune.with_resources(boost, {"cpu": args.cpus}),
    param_space={
        "objective": "binary:logistic",
        "eta": tune.loguniform(0.01, 1),
        "max_depth": tune.randint(2, 11),
        "min_child_weight": tune.loguniform(0.1, 100),
        "subsample": tune.uniform(0.5, 1),
    },
    tune_config=tune.TuneConfig(
        metric="error",
        mode="min",
        num_samples=args.trials,
        search_alg=TuneBOHB(),
        # The best third go on after 1, 3 and 9 reports, to at most 27 reports of 10 trees.
        scheduler=HyperBandForBOHB(max_t=27, reduction_factor=3),
    ),
    run_config=tune.RunConfig(checkpoint_config=tune.CheckpointConfig(num_to_keep=1)),
).fit()

nodes = collections.Counter(result.metrics["hostname"] for result in results)
print("\nTrials on each node:", dict(sorted(nodes.items())))
best = results.get_best_report()
model = xgboost.Booster(model_file=f"{best.checkpoint.path}/model.ubj")
print(f"The best model: {model.num_boosted_rounds()} trees, {best.metrics['error']:.1%} error")
