"""One node for `image_topic`, or one for each of `cameras`, in its own namespace; and the gate."""

from launch.actions import DeclareLaunchArgument, OpaqueFunction
from launch_ros.actions import Node
from launch_ros.parameter_descriptions import ParameterValue

from launch import LaunchDescription

ARGUMENTS = {
    "image_topic": ("/camera/image_raw", "The camera's topic."),
    "namespace": ("", "The node's namespace."),
    "cameras": ("", "Several cameras, as 'front=/front/image_raw,rear=/rear/image_raw'."),
    "params_file": ("", "A parameter file, like config/segment.yaml."),
    "model": ("", "A model file; empty takes the parameter file's, or the shipped one."),
    "backend": ("", "auto, tensorrt, cuda, cpu, torch_tensorrt or torch."),
    "torch_program": ("", "The .pt2 file for the torch back ends."),
    "input_size": ("", "The network's shorter side; empty takes the model's."),
    "transport": ("", "raw, compressed, ffmpeg or foxglove."),
    "depth_topic": ("", "Depth that is registered to the camera, for the clouds."),
    "camera_info_topic": ("", "Empty takes camera_info beside the image's topic."),
    "odom_topic": ("", "Odometry, which tells a parked robot from a frozen camera."),
    "gate": ("false", "true also starts the gate."),
    "cmd_vel_in": ("cmd_vel_in", "The gate's input."),
    "cmd_vel": ("cmd_vel", "The gate's output."),
    "stamped": ("", "true makes the gate's topics TwistStamped."),
    "decoder": ("", "builtin or cv_bridge."),
    "use_sim_time": ("", "true or false."),
    "managed": ("false", "true starts a lifecycle node, unconfigured."),
}
TEXT_PARAMETERS = ("model", "backend", "torch_program", "transport", "decoder")


def segment(given, name, topic, values):
    beside = topic.removesuffix("/compressed").removesuffix("/ffmpeg").rpartition("/")
    topics = {
        "image": topic,
        "depth": given["depth_topic"],
        "camera_info": given["camera_info_topic"] or "".join(beside[:2]) + "camera_info",
        "odom": given["odom_topic"],
    }
    values = values | {
        n: ParameterValue(given[n], value_type=str) for n in TEXT_PARAMETERS if given[n]
    }
    if given["input_size"]:
        values["input_size"] = int(given["input_size"])
    return Node(
        package="uncert_seg_ros",
        executable="segment_managed" if given["managed"].lower() == "true" else "segment",
        name="uncert_seg",
        namespace="/".join(filter(None, (given["namespace"], name))),
        remappings=[entry for entry in topics.items() if entry[1]],
        parameters=list(filter(None, (given["params_file"], values))),
        output="screen",
    )


def gate(given, names, values):
    values = values | (
        {"cameras": ParameterValue(",".join(names), value_type=str)} if names else {}
    )
    if given["stamped"]:
        values["stamped"] = given["stamped"].lower() == "true"
    remappings = [(name, given[name]) for name in ("cmd_vel_in", "cmd_vel")]
    return Node(
        package="uncert_seg_ros",
        executable="gate",
        namespace=given["namespace"],
        remappings=[*remappings, ("leaving_odd", "uncert_seg/leaving_odd")],
        parameters=list(filter(None, (given["params_file"], values))),
        output="screen",
    )


def nodes(context):
    given = {name: context.launch_configurations[name] for name in ARGUMENTS}
    sim_time = given["use_sim_time"].lower()
    values = {"use_sim_time": sim_time == "true"} if sim_time else {}
    cameras = [entry.split("=") for entry in given["cameras"].replace(",", " ").split()]
    if any(len(camera) != 2 for camera in cameras):
        raise ValueError("cameras must look like front=/front/image_raw,rear=/rear/image_raw")
    if cameras and (given["depth_topic"] or given["camera_info_topic"]):
        raise ValueError("depth_topic and camera_info_topic are for one camera: use image_topic")
    found = [segment(given, *camera, values) for camera in cameras or [("", given["image_topic"])]]
    if given["gate"].lower() == "true":
        found.append(gate(given, [name for name, _ in cameras], values))
    return found


def generate_launch_description():
    declared = [
        DeclareLaunchArgument(name, default_value=default, description=description)
        for name, (default, description) in ARGUMENTS.items()
    ]
    return LaunchDescription([*declared, OpaqueFunction(function=nodes)])
