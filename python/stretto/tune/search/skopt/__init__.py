from stretto.tune.search.skopt.skopt_search import SkOptSearch

__all__ = ["SkOptSearch"]
