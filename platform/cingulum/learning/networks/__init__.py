"""Encoders, the projection head and the fusion heads."""
