"""The run: its stages, checkpoints and callbacks."""
