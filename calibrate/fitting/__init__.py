"""Fitting in memory: objectives, the search, intervals and the posterior.

Import from its modules, so that opening a finished run need not wait for Optuna and SciPy.
"""
