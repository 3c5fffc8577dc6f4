"""Objectives that ask for their parameters as they run, as Optuna's do."""
