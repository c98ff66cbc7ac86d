# For Nav2's collision monitor, from Jazzy on. Merge this into your Nav2 parameters, and give it to
# the node too. Launch the node with camera_frame, so that the scan's frame is published.
# Humble's monitor drives on when a source is silent, and takes max_points: 2 for min_points: 3.
/**/uncert_seg:
  ros__parameters:
    blank_outside_odd: true  # outside the ODD, the free space ends at the nearest visible ground
collision_monitor:
  ros__parameters:
    base_frame_id: base_footprint
    odom_frame_id: odom
    cmd_vel_in_topic: cmd_vel_smoothed
    cmd_vel_out_topic: cmd_vel
    source_timeout: 0.5  # an older scan stops the robot; 0 would turn that off
    base_shift_correction: true
    polygons: [approach]
    approach:
      type: polygon
      action_type: approach
      footprint_topic: local_costmap/published_footprint
      time_before_collision: 2.0  # at least reaction_time + max_speed / braking
      simulation_time_step: 0.05
      min_points: 3  # a small obstacle covers only a few bearings
      enabled: true
    observation_sources: [free_space]  # add your lidar
    free_space:
      type: scan
      topic: /uncert_seg/free_space
      enabled: true
