"""The messages left in a cut-off .db3 file, read from its leaf pages.

SQLite moves the top of a table's tree to the end of the file whenever the tree deepens, so a cut
can hide thousands of whole rows from a query. The layout is that of sqlite.org/fileformat.html.
"""

import io
import struct
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from typing import BinaryIO

_HEADER = struct.Struct(">16xH2xB7xI4xI")  # page size, reserved bytes, pages, free pages
_TABLE_LEAF = b"\x0d"
_INTEGER_BYTES = {1: 1, 2: 2, 3: 3, 4: 4, 5: 6, 6: 8, 8: 0, 9: 0}  # by serial type
_FIRST_BLOB_TYPE = 12


def _varint(stream: BinaryIO) -> int:
    value = 0
    for _ in range(8):
        byte = stream.read(1)[0]
        value = value << 7 | byte & 0x7F
        if byte < 0x80:
            return value
    return value << 8 | stream.read(1)[0]


def _integer(stream: BinaryIO, serial_type: int) -> int:
    stored = int.from_bytes(stream.read(_INTEGER_BYTES[serial_type]), "big", signed=True)
    return 1 if serial_type == 9 else stored


@dataclass(frozen=True)
class _Row:
    id: int
    topic: int
    time: int
    size: int
    start: bytes  # of the data; the rest is in a chain of pages
    next_page: int


class CutDatabase:
    def __init__(self, file: BinaryIO) -> None:
        self._file = file
        size, reserved, pages, self._free_pages = _HEADER.unpack(file.read(_HEADER.size))
        self._page_size = 65536 if size == 1 else size
        self._usable = self._page_size - reserved
        length = file.seek(0, io.SEEK_END)
        self._whole_pages = length // self._page_size
        self._missing_bytes = pages * self._page_size - length

    @property
    def is_cut(self) -> bool:
        return self._missing_bytes > 0

    @property
    def needs_salvage(self) -> bool:
        """Free pages can hold rows that were deleted, which only the tree tells apart."""
        return self.is_cut and not self._free_pages

    def messages(self, topics: Collection[int]) -> Iterator[tuple[int, int, bytes]]:
        """Topic id, time and data in the order of recording, and then an EOFError."""
        firsts = ((n, next(self._rows(n), None)) for n in range(2, self._whole_pages + 1))
        for _, leaf in sorted((row.id, number) for number, row in firsts if row):
            for row in self._rows(leaf):
                if row.topic in topics:
                    yield row.topic, row.time, self._data(row)
        raise self._cut()

    def _cut(self) -> EOFError:
        return EOFError(f"its last {self._missing_bytes:,} bytes are missing")

    def _page(self, number: int) -> bytes:
        if not 1 <= number <= self._whole_pages:
            raise self._cut()
        self._file.seek((number - 1) * self._page_size)
        return self._file.read(self._usable)

    def _local_size(self, size: int) -> int:
        most, least = self._usable - 35, (self._usable - 12) * 32 // 255 - 23
        if size <= most:
            return size
        fitted = least + (size - least) % (self._usable - 4)
        return fitted if fitted <= most else least

    def _rows(self, number: int) -> Iterator[_Row]:
        """None unless the page is a leaf of `messages`, the one table of two numbers and a blob."""
        page = self._page(number)
        if not page.startswith(_TABLE_LEAF):
            return
        cells = io.BytesIO(page)
        for offset in struct.unpack_from(f">{int.from_bytes(page[3:5], 'big')}H", page, 8):
            cells.seek(offset)
            size, row_id = _varint(cells), _varint(cells)
            record = io.BytesIO(cells.read(self._local_size(size)))
            header_size, types = _varint(record), []
            while record.tell() < header_size:
                types.append(_varint(record))
            match types:
                case [0, topic, time, blob] if (
                    {topic, time} <= _INTEGER_BYTES.keys()
                    and blob >= _FIRST_BLOB_TYPE
                    and blob % 2 == 0
                ):
                    yield _Row(
                        row_id,
                        _integer(record, topic),
                        _integer(record, time),
                        (blob - _FIRST_BLOB_TYPE) // 2,
                        record.read(),
                        int.from_bytes(cells.read(4), "big"),
                    )
                case _:
                    return

    def _data(self, row: _Row) -> bytes:
        if row.size > self._whole_pages * self._page_size:
            raise self._cut()
        data, number = bytearray(row.start), row.next_page
        while len(data) < row.size:
            page = self._page(number)
            number = int.from_bytes(page[:4], "big")
            data += page[4:]
        return bytes(data[: row.size])
