from uncert_seg_ros.pipeline.sensors import Sensors as Sensors  # until the demo has switched
