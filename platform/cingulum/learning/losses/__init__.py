"""Equations 1 to 11, each a mean over the terms that exist, and zero where none does."""
