# For Nav2's stock obstacle layer. Merge this into your Nav2 parameters, and give it to the node too.
/**/uncert_seg:
  ros__parameters:
    blank_outside_odd: true  # outside the ODD, every point marks and none clears
    # Nav2 subscribes with best effort, which loses large clouds. With depth, take its width
    # divided by 160. On flat ground, take 2.
    point_stride: 8
    max_range: 10.0
local_costmap:
  local_costmap:
    ros__parameters:
      plugins: [camera_layer, inflation_layer]
      inflation_layer:
        plugin: nav2_costmap_2d::InflationLayer
      camera_layer:
        plugin: nav2_costmap_2d::ObstacleLayer
        min_obstacle_height: -0.5
        observation_sources: obstacles ground
        obstacles:
          topic: /uncert_seg/obstacle_points
          data_type: PointCloud2
          marking: true
          clearing: false
          expected_update_rate: 0.5  # in seconds; without it a dead camera stays current
          min_obstacle_height: -0.5  # a pavement and a flat-ground foot lie at the road's height
          max_obstacle_height: 2.0
          obstacle_max_range: 8.0
        ground:
          topic: /uncert_seg/drivable_points
          data_type: PointCloud2
          marking: false
          clearing: true
          expected_update_rate: 0.5
          min_obstacle_height: -0.5
          max_obstacle_height: 0.5
          # SET THIS to the distance of the ground in the picture's lower corners, or a little more.
          # Nav2 clears in 2D, so it would erase a low obstacle that has slipped under the picture.
          # This suits a level camera up to 1.5 m high, with a view of 78 by 49 degrees.
          raytrace_min_range: 4.4
          raytrace_max_range: 7.5  # under obstacle_max_range, so that what is cleared is marked again
