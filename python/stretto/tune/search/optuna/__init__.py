from stretto.tune.search.optuna.optuna_search import OptunaSearch

__all__ = ["OptunaSearch"]
