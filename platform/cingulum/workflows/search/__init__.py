"""Searches of settings, with Optuna's sampler and pruner, on validation people alone."""
