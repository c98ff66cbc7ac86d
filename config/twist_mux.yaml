# A lock only stops forwarding, and sends no zero. So navigation comes through the gate, which does:
#   ros2 launch uncert_seg_ros segment.launch.py gate:=true cmd_vel_in:=cmd_vel cmd_vel:=gated_vel
# Remap the mux's cmd_vel_out to the base's topic, which must not be Nav2's cmd_vel.
# Do not lock gated_vel: the lock would hold back the gate's zeros.
twist_mux:
  ros__parameters:
    use_stamped: false  # as the gate's `stamped`; Jazzy's default is true
    topics:
      navigation:
        topic: gated_vel
        timeout: 0.5
        priority: 10
      operator:  # above the gate, so that a person can drive out
        topic: joy_vel
        timeout: 0.5
        priority: 100
    locks:
      emergency_stop:  # twist_mux needs one; with no timeout it is open until it hears true
        topic: emergency_stop
        timeout: 0.0
        priority: 255
