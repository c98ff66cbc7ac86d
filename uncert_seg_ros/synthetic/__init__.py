"""The rendered street, its weather, and corruptions of real frames."""
