"""Streaming accuracy, ranking and reliability figures, and the masks that they are taken on."""
