"""Cohorts, licences, splits, lineage and the audit log."""
