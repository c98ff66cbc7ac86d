"""From two results to their changes and gates."""
