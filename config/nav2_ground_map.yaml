# Merge this into your Nav2 parameters. Then add the two layers to your list, before inflation:
#   plugins: [voxel_layer, camera_map, camera_alive, inflation_layer]
# For a node in a namespace, put that namespace before the three topics.
local_costmap:
  local_costmap:
    ros__parameters:
      rolling_window: true  # without it, camera_map would resize the costmap
      width: 12  # the robot is in the middle, and the camera's view begins metres ahead of it
      height: 12
      resolution: 0.05  # Nav2 samples the map, so a coarser costmap could miss a thin obstacle
      use_maximum: true  # without it, camera_map would erase what your other layers mark
      track_unknown_space: false  # under use_maximum, unknown would win over an obstacle
      camera_map:
        plugin: nav2_costmap_2d::StaticLayer
        map_topic: /uncert_seg/ground_map
        map_subscribe_transient_local: false  # the node latches no map, which could be an old one
      # A static layer stays current for ever. This one changes no cell: it only makes the
      # controller wait when the node has no fresh frame, or is dead.
      camera_alive:
        plugin: nav2_costmap_2d::ObstacleLayer
        footprint_clearing_enabled: false
        observation_sources: scan
        scan:
          topic: /uncert_seg/free_space
          data_type: LaserScan
          expected_update_rate: 0.5  # in seconds
          marking: true  # Nav2 checks the age only of a source that marks or clears
          clearing: false
          min_obstacle_height: 100.0  # so that no point is marked
          max_obstacle_height: 100.0
controller_server:
  ros__parameters:
    speed_limit_topic: /uncert_seg_gate/nav2_speed_limit
