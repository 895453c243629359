"""Faults of name lookups."""
