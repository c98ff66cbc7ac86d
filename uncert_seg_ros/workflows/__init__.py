"""The commands around a model: one a file."""
