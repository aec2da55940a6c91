"""Whether a file is shorter than its own structure declares. FFmpeg often does not tell."""

import struct
from pathlib import Path
from typing import BinaryIO

_MP4_FIRST_BOXES = (b"ftyp", b"moov", b"mdat", b"wide", b"free")
_MP4_NEEDED_BOXES = (b"moov", b"mdat", b"moof")
_EBML, _SEGMENT = b"\x1a\x45\xdf\xa3", b"\x18\x53\x80\x67"


def is_cut_short(path: Path) -> bool:
    """True for an MP4, QuickTime, Matroska, FLV or AVI file that has lost its end."""
    size = path.stat().st_size
    with path.open("rb") as file:
        head = file.read(8)
        file.seek(0)
        if head[4:] in _MP4_FIRST_BOXES:
            return _mp4_is_cut(file, size)
        if head[:4] == _EBML:
            return _matroska_end(file) > size
        if head[:3] == b"FLV":
            return _flv_end(file) > size
        return head[:4] == b"RIFF" and _riff_end(file) > size + 1


def _mp4_is_cut(file: BinaryIO, size: int) -> bool:
    position, seen = 0, set()
    while len(header := file.read(16)) >= 8:
        length, kind = struct.unpack_from(">I4s", header)
        seen.add(kind)
        if length == 1:
            length = int.from_bytes(header[8:])
        position += length
        if position > size and kind in _MP4_NEEDED_BOXES:
            return True
        if length < 8 or position > size:  # The last box, or bytes that some program appended.
            break
        file.seek(position)
    return b"moov" not in seen and b"meta" not in seen


def _matroska_end(file: BinaryIO) -> int:
    file.seek(len(_EBML))
    header = _ebml_size(file)
    file.seek(min(header, 4096), 1)
    return _ebml_size(file) + file.tell() if file.read(4) == _SEGMENT else 0


def _ebml_size(file: BinaryIO) -> int:
    """A variable-length size; 0 for the "unknown" that live recordings write."""
    first = file.read(1)
    length = 9 - int.from_bytes(first).bit_length()
    unknown = (1 << 7 * length) - 1
    size = int.from_bytes(first + file.read(length - 1)) & unknown
    return 0 if size == unknown else size


def _flv_end(file: BinaryIO) -> float:
    """The number that the opening metadata gives as "filesize", if it does."""
    number = file.read(4096).partition(b"\x08filesize\x00")[2][:8]
    return struct.unpack(">d", number)[0] if len(number) == 8 else 0


def _riff_end(file: BinaryIO) -> int:
    end = 0
    while len(header := file.read(8)) == 8 and header[:4] == b"RIFF":
        length = int.from_bytes(header[4:], "little")
        if length == 0xFFFFFFFF:  # Written to a pipe.
            break
        end = file.seek(length + length % 2, 1)
    return end
