<?xml version="1.0"?>
<?xml-model href="http://download.ros.org/schema/package_format3.xsd" schematypens="http://www.w3.org/2001/XMLSchema"?>
<package format="3">
  <name>uncert_seg_ros</name>
  <version>0.1.0</version>
  <description>Semantic segmentation with an uncertainty mask and an operational design domain monitor, in one network pass.</description>
  <maintainer email="maintainers@uncert-seg-ros.example">uncert_seg_ros maintainers</maintainer>
  <license>Apache-2.0</license>

  <!-- onnxruntime, rosbags and the other Python libraries come from pip: see docs/install.md. -->
  <!-- nav2_msgs is used where it is installed. -->
  <exec_depend>diagnostic_msgs</exec_depend>
  <exec_depend>geometry_msgs</exec_depend>
  <exec_depend>launch</exec_depend>
  <exec_depend>launch_ros</exec_depend>
  <exec_depend>nav_msgs</exec_depend>
  <exec_depend>python3-yaml</exec_depend>
  <exec_depend>rcl_interfaces</exec_depend>
  <exec_depend>rclpy</exec_depend>
  <exec_depend>sensor_msgs</exec_depend>
  <exec_depend>std_msgs</exec_depend>
  <exec_depend>std_srvs</exec_depend>
  <exec_depend>tf2_msgs</exec_depend>
  <exec_depend>vision_msgs</exec_depend>

  <test_depend>python3-pytest</test_depend>

  <export>
    <build_type>ament_python</build_type>
  </export>
</package>
