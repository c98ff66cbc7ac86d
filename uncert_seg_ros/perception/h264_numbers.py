"""Noticing a lost H.264 picture by its number (ITU-T H.264, 7.3.2.1.1 and 7.3.3).

FFmpeg fills such a gap from an older picture, and flags nothing.
"""

from dataclasses import dataclass

_SLICE, _KEY_SLICE, _SEQUENCE_PARAMETERS = 1, 5, 7
_HIGH_PROFILES = {44, 83, 86, 100, 110, 118, 122, 128, 134, 135, 138, 139, 244}


def units(packet: bytes) -> list[bytes]:
    """The start of each NAL unit of an Annex B packet."""
    return [unit[:512] for unit in packet.split(b"\0\0\1")[1:] if unit]


class _Bits:
    def __init__(self, unit: bytes) -> None:
        self._bits = "".join(f"{byte:08b}" for byte in unit[1:].replace(b"\0\0\3", b"\0\0"))

    def take(self, count: int) -> int:
        taken, self._bits = self._bits[:count], self._bits[count:]
        return int(taken, 2)

    def golomb(self) -> int:
        return self.take(2 * self._bits.index("1") + 1) - 1

    def skip_picture_order(self) -> None:
        kind = self.golomb()
        if kind == 0:
            self.golomb()
        elif kind == 1:
            _, _, _ = self.take(1), self.golomb(), self.golomb()
            for _ in range(self.golomb()):
                self.golomb()

    def skip_scaling_list(self, length: int) -> None:
        scale = 8
        for _ in range(length):
            code = self.golomb()
            scale = (scale + ((code + 1) // 2 if code % 2 else -code // 2)) % 256
            if not scale:
                return


@dataclass
class PictureNumbers:
    width: int = 0  # in bits; 0 until the stream has said
    colour_planes: bool = False
    has_fields: bool = False
    last_reference: int | None = None

    def follows(self, packet: bytes) -> bool:
        """False if a picture that this one may refer to is missing, or its header is damaged."""
        try:
            return all(map(self._unit_follows, units(packet)))
        except ValueError:
            return False

    def _unit_follows(self, unit: bytes) -> bool:
        kind = unit[0] & 0x1F
        if kind == _SEQUENCE_PARAMETERS:
            self._read_parameters(_Bits(unit))
        if kind not in (_SLICE, _KEY_SLICE) or not self.width:
            return True
        bits = _Bits(unit[:24])
        first_block, _, _ = (bits.golomb() for _ in range(3))
        if first_block:
            return True
        if self.colour_planes:
            bits.take(2)
        number, last = bits.take(self.width), self.last_reference
        if unit[0] & 0x60:
            self.last_reference = number
        if kind == _KEY_SLICE or last is None:
            return True
        step = (number - last) % 2**self.width
        return step == 1 or (step == 0 and self.has_fields)  # two fields share one number

    def _read_parameters(self, bits: _Bits) -> None:
        profile, _, _ = bits.take(8), bits.take(16), bits.golomb()
        self.colour_planes = False
        if profile in _HIGH_PROFILES:
            is_444 = bits.golomb() == 3
            self.colour_planes = is_444 and bool(bits.take(1))
            _, _, _, has_lists = bits.golomb(), bits.golomb(), bits.take(1), bits.take(1)
            for index in range(has_lists * (12 if is_444 else 8)):
                if bits.take(1):
                    bits.skip_scaling_list(16 if index < 6 else 64)
        self.width = bits.golomb() + 4
        bits.skip_picture_order()
        _, _, _, _ = bits.golomb(), bits.take(1), bits.golomb(), bits.golomb()
        self.has_fields = not bits.take(1)
