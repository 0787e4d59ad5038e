"""The report of a study: its tables, figures and page."""
