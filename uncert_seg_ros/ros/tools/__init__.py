"""The player and the demo."""
