"""Sampling, augmentation, networks, losses, objectives and the training loop."""
