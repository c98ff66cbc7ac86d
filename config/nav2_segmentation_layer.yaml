# For kiwicampus/semantic_segmentation_layer. Merge this into your Nav2 parameters, and give it to
# the node too, with output_width and output_height set to those of the point cloud.
/**/uncert_seg:
  ros__parameters:
    blank_outside_odd: true
local_costmap:
  local_costmap:
    ros__parameters:
      plugins: [segmentation, inflation_layer]
      inflation_layer:
        plugin: nav2_costmap_2d::InflationLayer
      segmentation:
        plugin: semantic_segmentation_layer::SemanticSegmentationLayer
        enabled: true
        observation_sources: camera
        camera:
          segmentation_topic: /uncert_seg/certain_labels
          confidence_topic: /uncert_seg/confidence
          labels_topic: /uncert_seg/label_info
          pointcloud_topic: /camera/depth/points
          max_obstacle_distance: 8.0
          min_obstacle_distance: 0.3
          tile_map_decay_time: 2.0
          class_types: [drivable, doubtful, obstacle]
          drivable:
            classes: [road]
            base_cost: 0
            max_cost: 0
            mark_confidence: 0
            samples_to_max_cost: 0
            dominant_priority: false
          doubtful:  # their confidence is low by definition, so the base cost must do the work
            classes: [uncertain]
            base_cost: 200
            max_cost: 200
            mark_confidence: 0
            samples_to_max_cost: 0
            dominant_priority: false
          obstacle:  # sky too: a point in range is something, whatever it is called
            classes: [sky, sidewalk, building, pole, vegetation, sign, fence, vehicle, pedestrian, cyclist]
            base_cost: 254
            max_cost: 254
            mark_confidence: 0
            samples_to_max_cost: 0
            dominant_priority: true
