"""Tracer scales, histogram matching and ComBat."""
