# For kiwicampus/semantic_segmentation_layer. Merge this into your Nav2 parameters, and give it to
# the node too, with output_width and output_height set to those of the point cloud.
# That cloud is in the rectified camera, so run the node on the rectified image. It is large, and
# the layer subscribes with best effort: give fastdds_large_images.xml to its publisher and the node.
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
          pointcloud_topic: /camera/depth_registered/points
          max_obstacle_distance: 8.0
          min_obstacle_distance: 0.3
          tile_map_decay_time: 2.0
          use_cost_selection: true  # the dearest pixel of a cell counts, not the most confident
          class_types: [drivable, doubtful, obstacle]
          drivable:
            classes: [road]
            base_cost: 0
            max_cost: 0
            mark_confidence: 0
            samples_to_max_cost: 0
            dominant_priority: false
          # Outside the ODD every pixel is uncertain. At any lower cost, that would replace a
          # pedestrian's cell with a cheaper one, which Nav2 does not inflate.
          doubtful:
            classes: [uncertain]
            base_cost: 254
            max_cost: 254
            mark_confidence: 0
            samples_to_max_cost: 0
            dominant_priority: true
          obstacle:  # sky too: a point in range is something, whatever it is called
            classes: [sky, sidewalk, building, pole, vegetation, sign, fence, vehicle, pedestrian, cyclist]
            base_cost: 254
            max_cost: 254
            mark_confidence: 0
            samples_to_max_cost: 0
            dominant_priority: true
