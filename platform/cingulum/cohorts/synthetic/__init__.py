"""A synthetic cohort with known ground truth, made from the ICBM152 template."""
