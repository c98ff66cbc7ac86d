"""From a foreign graph to a model file."""
