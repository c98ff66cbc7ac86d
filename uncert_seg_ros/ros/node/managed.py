"""The `segment_managed` executable: the same node, with a lifecycle."""

import sys
from collections.abc import Sequence

from rclpy.lifecycle import LifecycleNode, State, TransitionCallbackReturn

from uncert_seg_ros.pipeline.messages import Message
from uncert_seg_ros.ros.node.plain import DECLARES_GIVEN, camera_nodes
from uncert_seg_ros.ros.node.wiring import Wiring
from uncert_seg_ros.ros.spinning import spin_all
from uncert_seg_ros.support.errors import InputError, exit_status, one_line
from uncert_seg_ros.support.settings import NODE_NAME


class ManagedSegmentNode(LifecycleNode):
    def __init__(self, cameras_in_process: int, ros_arguments: list[str]) -> None:
        super().__init__(NODE_NAME, cli_args=ros_arguments, **DECLARES_GIVEN)
        self.wiring = Wiring(self, cameras_in_process)
        self.clean_up = self.wiring.clean_up
        # rclpy refuses an invalid transition by its label, but raises on one by its id.
        self._change_state = self._service_change_state.callback
        self._service_change_state.callback = self._change_state_if_valid

    def _change_state_if_valid(self, request: Message, response: Message) -> Message:
        valid = [transition[0] for transition in self._state_machine.available_transitions]
        if request.transition.label or request.transition.id in valid:
            return self._change_state(request, response)
        self.get_logger().warning(f"transition {request.transition.id} is not valid in this state")
        response.success = False
        return response

    def on_configure(self, state: State) -> TransitionCallbackReturn:
        try:
            self.wiring.configure()
        except (InputError, OSError) as error:
            self.get_logger().error(one_line(error))
            return TransitionCallbackReturn.FAILURE
        return TransitionCallbackReturn.SUCCESS

    def on_activate(self, state: State) -> TransitionCallbackReturn:
        self.wiring.activate()
        return TransitionCallbackReturn.SUCCESS

    def on_deactivate(self, state: State) -> TransitionCallbackReturn:
        self.wiring.deactivate()
        return TransitionCallbackReturn.SUCCESS

    def on_cleanup(self, state: State) -> TransitionCallbackReturn:
        self.wiring.clean_up()
        return TransitionCallbackReturn.SUCCESS

    on_shutdown = on_error = on_cleanup


def main(argv: Sequence[str] | None = None) -> int:
    return exit_status(lambda: spin_all(camera_nodes(ManagedSegmentNode), argv))


if __name__ == "__main__":
    sys.exit(main())
