"""Errors, settings, and the one rule for writing files."""
