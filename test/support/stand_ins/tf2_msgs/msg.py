"""For ROS's wheels, which lack tf2_msgs. A real one is found first.

The node reads and writes /tf_static as raw bytes, so it needs the type only to name it to DDS.
Here another type lends its name to the true bytes of a TFMessage.
"""

from std_msgs.msg import String

TFMessage = String
