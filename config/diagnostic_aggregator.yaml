analyzers:
  ros__parameters:
    path: Perception
    segmentation:
      type: diagnostic_aggregator/GenericAnalyzer
      path: Segmentation
      contains: ["uncert_seg: segmentation", "uncert_seg_gate: gate"]
      # A node that never starts is noticed only if it is listed here, with its namespace:
      #   ["front/uncert_seg: segmentation", "rear/uncert_seg: segmentation", "uncert_seg_gate: gate"]
      expected: ["uncert_seg: segmentation"]
      timeout: 3.0
