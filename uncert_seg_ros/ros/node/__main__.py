import sys

from uncert_seg_ros.ros.node.plain import main

sys.exit(main())
