"""A subscription that suits its publishers."""

from collections.abc import Callable

from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy
from rclpy.qos_overriding_options import QoSOverridingOptions, QoSPolicyKind

from uncert_seg_ros.pipeline.messages import Message
from uncert_seg_ros.ros.declared import overrides

_FITS_ALL = ReliabilityPolicy.BEST_EFFORT, DurabilityPolicy.VOLATILE
_LATCHED = ReliabilityPolicy.RELIABLE, DurabilityPolicy.TRANSIENT_LOCAL
_OVERRIDABLE = QoSOverridingOptions(
    policy_kinds=(
        QoSPolicyKind.RELIABILITY,
        QoSPolicyKind.DURABILITY,
        QoSPolicyKind.HISTORY,
        QoSPolicyKind.DEPTH,
    )
)


class Feed:
    """Reliable where it can be: best effort connects to anything, but loses large messages."""

    def __init__(
        self,
        node: Node,
        kind: type,
        topic: str,
        on_message: Callable[[Message], None],
        depth: int = 1,
        takes_latched: bool = False,
        is_latched: bool = False,
        raw: bool = False,
    ) -> None:
        self._node, self.kind, self.topic, self._raw = node, kind, topic, raw
        self._on_message, self._depth, self._takes_latched = on_message, depth, takes_latched
        self._subscribe(*(_LATCHED if is_latched else _FITS_ALL))

    def move_to(self, topic: str) -> None:
        if topic != self.topic:
            self.close()
            self.topic = topic
            self._subscribe(*_FITS_ALL)

    def _subscribe(self, reliability: ReliabilityPolicy, durability: DurabilityPolicy) -> None:
        prefix = f"qos_overrides.{self.topic}.subscription."
        self._overridden = any(name.startswith(prefix) for name in overrides(self._node))
        self.subscription = self._node.create_subscription(
            self.kind,
            self.topic,
            self._on_message,
            QoSProfile(depth=self._depth, reliability=reliability, durability=durability),
            qos_overriding_options=_OVERRIDABLE if self._overridden else None,
            raw=self._raw,
        )

    def follow_publishers(self) -> None:
        offers = [p.qos_profile for p in self._node.get_publishers_info_by_topic(self.topic)]
        if self._overridden or not offers:
            return
        reliable = all(offer.reliability == ReliabilityPolicy.RELIABLE for offer in offers)
        latched = all(offer.durability == DurabilityPolicy.TRANSIENT_LOCAL for offer in offers)
        wanted = (
            ReliabilityPolicy.RELIABLE if reliable else ReliabilityPolicy.BEST_EFFORT,
            DurabilityPolicy.TRANSIENT_LOCAL
            if latched and self._takes_latched
            else DurabilityPolicy.VOLATILE,
        )
        if wanted != ((own := self.subscription.qos_profile).reliability, own.durability):
            self.close()
            self._subscribe(*wanted)

    def close(self) -> None:
        self._node.destroy_subscription(self.subscription)
