"""The gate between a planner and the robot's base."""
