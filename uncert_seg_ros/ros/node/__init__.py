"""The node that segments a live camera."""
