"""From the free space and the verdict to a speed limit; the gate's interlock."""
