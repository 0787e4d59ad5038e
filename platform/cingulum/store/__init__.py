"""Workspace URIs, atomic writes and stored formats."""
