"""A frame's way: perceive and decide, their parameters, and the scheduler."""
