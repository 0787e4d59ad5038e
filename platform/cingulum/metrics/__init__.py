"""Scores for predictions, with intervals and tests."""
