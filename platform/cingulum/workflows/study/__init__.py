"""A study: the main job and its variants, on every fold and transfer."""
