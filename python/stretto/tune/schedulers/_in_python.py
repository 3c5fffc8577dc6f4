"""The rules that only stop trials, for a subclass or a library that calls a scheduler itself.

The engine has the rules that runs use. A test holds these to the same decisions.
"""

import bisect
import math
import random
import statistics
from collections.abc import Mapping
from typing import Any


class Halving:
    def __init__(self, options: Mapping[str, Any]) -> None:
        self._max_t = options["max_t"] if options["stop_last_trials"] else math.inf
        self._factor = options["reduction_factor"]
        times: list[float] = []
        while (time := options["grace_period"] * self._factor ** len(times)) <= options["max_t"]:
            times.append(time)
        # For each bracket and each of its rungs, the scores by trial.
        self._brackets: list[dict[float, dict[str, float]]] = [
            {time: {} for time in times[skipped:]}
            for skipped in range(min(options["brackets"], len(times)))
        ]

    def stops(self, trial_id: str, time: float, score: float | None) -> bool:
        if time >= self._max_t or score is None:
            return time >= self._max_t
        # A bracket is e times as likely as the next.
        rungs = self._brackets[int(random.Random(trial_id).expovariate(1)) % len(self._brackets)]
        reached = [it for at, it in rungs.items() if at <= time and trial_id not in it]
        if not reached or math.isnan(score):
            return bool(reached)
        earlier = sorted(reached[-1].values())
        reached[-1][trial_id] = score
        if not earlier:
            return False
        place = (len(earlier) - 1) * (1 - 1 / self._factor)
        below, above = earlier[math.floor(place)], earlier[math.ceil(place)]
        return bool(score < below + (above - below) * (place % 1))


class Median:
    def __init__(self, options: Mapping[str, Any]) -> None:
        self._grace_period = options["grace_period"]
        self._least_others = max(options["min_samples_required"], 1)
        self._best: dict[str, float] = {}
        # For each trial, the time of each score after the grace period, and their sum so far.
        self._curves: dict[str, list[tuple[float, float]]] = {}

    def stops(self, trial_id: str, time: float, score: float | None) -> bool:
        if score is None:
            return False
        score = -math.inf if math.isnan(score) else score
        best = self._best[trial_id] = max(self._best.get(trial_id, score), score)
        if time < self._grace_period:
            return False
        own = self._curves.setdefault(trial_id, [])
        # A trial that runs again repeats its reports.
        del own[bisect.bisect_right(own, (time, math.inf)) :]
        own.append((time, score + (own[-1][1] if own else 0)))
        means = []
        for curve in self._curves.values():
            count = bisect.bisect_right(curve, (time, math.inf))
            is_peer = curve is not own and count and curve[-1][0] >= time
            if is_peer and math.isfinite(curve[count - 1][1]):
                means.append(curve[count - 1][1] / count)
        return len(means) >= self._least_others and best < statistics.median(means)
