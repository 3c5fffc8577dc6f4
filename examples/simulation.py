"""Tunes a slow simulation: when a warehouse should reorder, and how much.

    python simulation.py
    python simulation.py --days 100000000 --name long    # Minutes for each trial.

There is no model and no training loop. The objective runs to its end and returns a noisy cost. Stop
the script in any way and run it again: it goes on, and repeats only the trials that were running.
"""

import argparse
import collections
import random
from pathlib import Path

from stretto import tune

parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
parser.add_argument("--days", type=int, default=1_000_000, help="simulated in each trial")
parser.add_argument("--trials", type=int, default=60)
parser.add_argument("--name", default="warehouse", help="a new name starts a new search")
args = parser.parse_args()


def simulate(config):
    stock, on_order, deliveries = config["reorder_at"], 0, collections.Counter()
    cost = wanted = sold = 0
    for day in range(config["days"]):
        arrived = deliveries.pop(day, 0)
        stock, on_order = stock + arrived, on_order - arrived
        demand = int(random.expovariate(1 / 20))  # Each trial has a seed of its own.
        sales = min(demand, stock)
        stock, wanted, sold = stock - sales, wanted + demand, sold + sales
        if stock + on_order <= config["reorder_at"]:
            deliveries[day + random.randint(2, 10)] += config["order_size"]
            on_order += config["order_size"]
            cost += 100  # For the delivery.
        cost += 0.1 * stock + 10 * (demand - sales)  # For a night's storage, and for lost sales.
    return {"daily_cost": cost / config["days"], "lost_sales": 1 - sold / wanted}


folder = Path("~/ray_results", args.name).expanduser()
if tune.Tuner.can_restore(folder):
    tuner = tune.Tuner.restore(folder, simulate, num_samples=args.trials)
else:
    tuner = tune.Tuner(
        simulate,
        param_space={
            "reorder_at": tune.randint(20, 600),
            "order_size": tune.lograndint(20, 2000),
            "days": args.days,
        },
        tune_config=tune.TuneConfig(
            metric="daily_cost",
            mode="min",
            num_samples=args.trials,
            search_alg="auto",
            points_to_evaluate=[{"reorder_at": 400, "order_size": 600}],  # The policy to beat.
            rerun_best=3,  # The last trials check the three best policies with other seeds.
            trial_timeout_s=3600,  # A simulation that hangs fails, and frees its CPU.
        ),
        run_config=tune.RunConfig(name=folder.name, storage_path=folder.parent),
    )

results = tuner.fit()
if winner := results.winner:  # There may be none yet if you pressed Ctrl-C.
    size, level = winner.config["order_size"], winner.config["reorder_at"]
    print(f"\nOrder {size} units when {level} are left. That costs {winner.mean:.2f} a day.")
