import sys

from uncert_seg_ros.ros.gate.node import main

sys.exit(main())
