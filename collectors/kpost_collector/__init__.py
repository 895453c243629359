"""Captures a cluster through kubectl, on any machine with Python 3.8."""

__version__ = "0.1.0"
