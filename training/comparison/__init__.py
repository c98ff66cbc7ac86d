"""Scoring, the baselines, and the table that compares them."""
