# For Nav2's stock obstacle layer; its voxel layer takes the same sources.
local_costmap:
  local_costmap:
    ros__parameters:
      plugins: [camera_layer, inflation_layer]
      inflation_layer:
        plugin: nav2_costmap_2d::InflationLayer
      camera_layer:
        plugin: nav2_costmap_2d::ObstacleLayer
        observation_sources: obstacles seen
        obstacles:
          topic: /uncert_seg/obstacle_points
          data_type: PointCloud2
          marking: true
          clearing: false
          min_obstacle_height: -0.5  # a pavement and a flat-ground foot lie at the road's height
          max_obstacle_height: 2.0
          obstacle_max_range: 8.0
        seen:
          topic: /uncert_seg/points
          data_type: PointCloud2
          marking: false
          clearing: true
          min_obstacle_height: -0.5
          max_obstacle_height: 2.0
          raytrace_max_range: 10.0
        min_obstacle_height: -0.5
