# The defaults of what most robots set. docs/reference.md lists all parameters.
# The node, the gate and `uncert-seg replay --params` all read this file.
/**:
  ros__parameters:
    model: ""
    backend: auto
    transport: raw
    # The robot. The camera's mount comes from /tf_static, unless camera_height is set.
    base_frame: base_link
    robot_width: 0.8
    robot_front: 0.0
    robot_rear: 0.0
    braking: 2.0
    reaction_time: 0.3
    stop_margin: 0.5
    max_speed: 2.0
    creep_speed: 0.3
    drivable_classes: [road]
    # The ODD monitor.
    ignore_mask: ""
    slow_signals: ""  # for example [novelty]
    cautious_speed: 0.5
    incident_folder: ""
    # The gate. With false, it stops outside the ODD, but not for an obstacle.
    limit_speed: false
