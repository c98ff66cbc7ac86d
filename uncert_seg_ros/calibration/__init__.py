"""From footage to a calibration. It runs offline."""
