"""scvi.autotune, with its default searcher and scheduler."""

import scvi
from ray import tune
from scvi.autotune import run_autotune

cells = scvi.data.synthetic_iid(batch_size=32, n_genes=10)
scvi.model.SCVI.setup_anndata(cells)
experiment = run_autotune(
    scvi.model.SCVI,
    cells,
    metrics="validation_loss",
    mode="min",
    search_space={
        "model_params": {"n_hidden": tune.choice([4, 8])},
        "train_params": {"max_epochs": 2},
    },
    num_samples=2,
    resources={"cpu": 1},
    logging_dir="logs",
)
results = experiment.result_grid
assert (len(results), results.errors) == (2, []), results.errors
assert all(result.metrics["validation_loss"] > 0 for result in results)
