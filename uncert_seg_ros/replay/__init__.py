"""From one drive, or a fleet, to results."""
