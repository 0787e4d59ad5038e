"""One visit from scanner space to template space, with quality checks."""
