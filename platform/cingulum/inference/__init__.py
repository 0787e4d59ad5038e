"""The model folder, and predictions from it."""
