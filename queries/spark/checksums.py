"""Checks and writes the checksum of a Parquet file: a CRC-32 of its other bytes, before its footer."""

from __future__ import annotations

import zlib
from collections.abc import Iterable
from functools import cache
from typing import Any, NamedTuple

from pyspark.errors import AnalysisException
from pyspark.sql import DataFrame

from files import Files, Refusal

TAG = b"memprof-db crc32 "
LENGTH = len(TAG) + 8
# SQL can only read a file whole, so a larger one is examined in pieces of this size.
PIECE = 32 << 20

# A file ends with its footer, the footer's length in four bytes with the lowest first, and PAR1.
EXAMINE = f"""
WITH measured AS (
  SELECT *, length - 8 - CAST(conv(hex(concat(
    substr(content, -5, 1), substr(content, -6, 1), substr(content, -7, 1), substr(content, -8, 1)
  )), 16, 10) AS BIGINT) AS before_footer
  FROM {{files}} WHERE length <= {PIECE}
), placed AS (
  SELECT *, greatest(before_footer - {LENGTH}, 0) + 1 AS start FROM measured WHERE before_footer > 0
)
SELECT
  substring_index(path, '/', -2) AS name,
  substr(content, start, {LENGTH}) AS found,
  crc32(overlay(content, X'', start, {LENGTH})) AS crc,
  endswith(path, '/labels.parquet') AND contains(content, encode('parquet-rs', 'UTF-8')) AS is_early
FROM placed
"""


class Examined(NamedTuple):
    # The bytes in the checksum's place, and the CRC-32 of the others.
    found: bytes
    crc: int
    # Labels by the first release. It wrote no checksums, and names Parquet's library as the writer.
    is_early: bool = False


def text(crc: int) -> bytes:
    return TAG + f"{crc:08x}".encode()


def damaged(folder: Files, name: str, problem: str) -> Refusal:
    remedy = "if the folder changed meanwhile, start again; otherwise restore the file"
    return Refusal(f"{folder.root}/{name} {problem}; {remedy}")


def footer_start(folder: Files, name: str, stream: Any) -> int:
    length_start = folder.size(name) - 8
    stream.seek(length_start)
    return length_start - int.from_bytes(stream.readNBytes(4), "little")


@cache
def bits_after_a_piece() -> list[int]:
    """What each bit of a CRC-32 adds to the CRC-32 that includes one more piece."""
    zeros = bytes(PIECE)
    of_zeros = zlib.crc32(zeros)
    return [zlib.crc32(zeros, 1 << bit) ^ of_zeros for bit in range(32)]


def joined(crcs_of_pieces: Iterable[int]) -> int:
    """The CRC-32 of all the pieces. It is linear in that of each."""
    before = 0
    for crc in crcs_of_pieces:
        for bit, effect in enumerate(bits_after_a_piece()):
            if before >> bit & 1:
                crc ^= effect
        before = crc
    return before


def examine_in_pieces(folder: Files, name: str) -> Examined:
    """The executors take the whole pieces, and the driver what is left around the footer."""
    with folder.open(name) as stream:
        start = max(0, footer_start(folder, name, stream) - LENGTH)
        crcs = folder.pieces(name, PIECE).values().map(zlib.crc32)
        count = min(start // PIECE, crcs.getNumPartitions() - 1)
        before = folder.spark.sparkContext.runJob(crcs, list, range(count))
        stream.seek(count * PIECE)
        crc = zlib.crc32(stream.readNBytes(start - count * PIECE), joined(before))
        found = bytes(stream.readNBytes(LENGTH))
        # A damaged length could make a footer of most of the file.
        footer = stream.readAllBytes() if found.startswith(TAG) else b""
        return Examined(found, zlib.crc32(footer, crc))


def examine(folder: Files, names: list[str]) -> dict[str, Examined]:
    try:
        files = folder.load(names, "binaryFile")
    except AnalysisException:
        for name in names:
            if not folder.exists(name):
                raise damaged(folder, name, "is missing") from None
        raise
    rows = {row.name: row for row in folder.spark.sql(EXAMINE, files=files).collect()}
    examined = {}
    for name in names:
        if row := rows.get("/".join(name.split("/")[-2:])):
            examined[name] = Examined(bytes(row.found), row.crc, row.is_early)
        elif folder.size(name) > PIECE:
            examined[name] = examine_in_pieces(folder, name)
        else:
            raise damaged(folder, name, "has no footer")
    return examined


def check(folder: Files, names: list[str]) -> None:
    """Every file needs its checksum, but the folder of one run may have none in all its files."""
    examined = examine(folder, names) if names else {}
    with_checksums = set()
    for name, file in examined.items():
        parent, base = name.rsplit("/", 1)
        if file.found.startswith(TAG) and file.found != text(file.crc):
            raise damaged(folder, name, "is damaged: its bytes do not give its checksum")
        # Another release may have replaced the labels.
        if not name.startswith("runs/") or file.found.startswith(TAG) and base != "labels.parquet":
            with_checksums.add(parent)
    for name, file in examined.items():
        is_lacking = not file.found.startswith(TAG) and not file.is_early
        if is_lacking and name.rsplit("/", 1)[0] in with_checksums:
            raise damaged(folder, name, "lacks the checksum that the files beside it have")


def write(folder: Files, name: str, rows: DataFrame) -> None:
    """Writes one partition of rows as a file with a checksum."""
    parts = f"{name}.parts"
    rows.write.parquet(f"{folder.root}/{parts}", compression="zstd")
    [part] = folder.find(f"{parts}/*.parquet")
    with folder.open(part) as stream, folder.create(name) as out:
        pages = footer_start(folder, part, stream)
        stream.seek(0)
        # Java copies the pages, in constant memory.
        crc = folder.jvm.java.util.zip.CRC32()
        counted = folder.jvm.java.util.zip.CheckedInputStream(stream, crc)
        folder.jvm.org.apache.commons.io.IOUtils.copyLarge(counted, out, 0, pages)
        footer = counted.readAllBytes()
        out.write(text(crc.getValue()) + footer)
    folder.sync(name)
    folder.delete(parts)
