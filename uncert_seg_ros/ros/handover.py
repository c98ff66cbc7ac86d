from uncert_seg_ros.ros.stalls import steady_now as steady_now
