# The defaults. docs/node.md explains each; `uncert-seg replay --params` reads this file too.
/**:
  ros__parameters:
    model: ""
    backend: auto
    input_size: 0
    transport: raw
    warn_after: 0.25
    alarm_after: 0.4
    recover_after: 2.0
    extra_margin: 0.0
    min_expected_accuracy: 0.74
    camera_timeout: 0.8
    frozen_timeout: 0.5
    max_frame_age: 0.8
    ignore_mask: ""
    corridor: ""  # for example "[[0.2, 1], [0.45, 0.6], [0.55, 0.6], [0.8, 1]]"
    max_corridor_blob: 1.0
    blank_outside_odd: false
    incident_folder: ""
    drivable_classes: [road]
    point_stride: 2
    max_range: 20.0
    camera_height: 0.0
    camera_pitch: 0.0
    # The speed limit: docs/driving.md. It needs camera_height, or depth.
    camera_fov: 0.0  # only without camera_info
    scan_frame: ""
    min_drivable_chance: 0.0  # 0 takes the model file's
    people_classes: [pedestrian, cyclist]
    robot_width: 0.8
    robot_front: 0.0
    braking: 2.0
    reaction_time: 0.3
    stop_margin: 0.5
    max_speed: 2.0
    slow_signals: ""  # for example [novelty]
    cautious_speed: 0.5
