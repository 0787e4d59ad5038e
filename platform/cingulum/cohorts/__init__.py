"""One reader per download format, and the synthetic cohort."""
