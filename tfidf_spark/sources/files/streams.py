"""Streams of bytes that no library opens for us."""

import io
from collections.abc import Iterable, Iterator
from typing import IO, Any

import pyarrow as pa

_LARGEST_CHUNK = 2**24  # Hadoop's buffers have 256 KiB unless a site has changed that


def stream_of(pieces: Iterable[bytes]) -> IO[bytes]:
    return io.BufferedReader(_Pieces(iter(pieces)), 2**16)


class _Pieces(io.RawIOBase):
    def __init__(self, pieces: Iterator[bytes]) -> None:
        self._pieces, self._rest = filter(None, pieces), memoryview(b"")

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        rest = self._rest or memoryview(next(self._pieces, b""))
        piece, self._rest = rest[: len(buffer)], rest[len(buffer) :]
        buffer[: len(piece)] = piece
        return len(piece)


def pieces_between(raw: IO[bytes], start: int, end: int) -> Iterator[bytes]:
    raw.seek(start)
    return (raw.read(min(2**18, end - position)) for position in range(start, end, 2**18))


def decompressed(raw: IO[bytes], compression: str) -> Any:
    if compression in ("snappy", "lz4"):
        return stream_of(_hadoop_blocks(raw, compression))
    return pa.CompressedInputStream(raw, compression)


def _hadoop_blocks(raw: IO[bytes], compression: str) -> Iterator[bytes]:
    """A block is its plain size and then chunks, each after its compressed size. Sizes have four bytes."""
    import cramjam

    codec: Any = getattr(cramjam, compression)
    decompress = codec.decompress_raw_into if compression == "snappy" else codec.decompress_block_into
    damaged = OSError(f"It is cut off, or not {compression} as Hadoop writes it; in that case, decompress it first.")
    plain = bytearray(_LARGEST_CHUNK)
    while header := raw.read(4):
        left = int.from_bytes(header)
        if len(header) < 4:
            raise damaged
        while left:
            size = int.from_bytes(raw.read(4))
            if not 0 < size <= _LARGEST_CHUNK or len(chunk := raw.read(size)) < size:
                raise damaged
            try:
                written = decompress(chunk, plain, **({"output_len": len(plain)} if compression == "lz4" else {}))
            except cramjam.DecompressionError:
                raise damaged from None
            if (left := left - written) < 0:
                raise damaged
            yield bytes(plain[:written])
