"""Metrics, tests and calibration, as functions of arrays. Nothing here imports torch."""
