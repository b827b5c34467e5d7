"""The files of a folder, on whatever file system Spark can reach."""

from __future__ import annotations

import os
import re
from contextlib import closing, suppress
from typing import Any

from pyspark import RDD
from pyspark.sql import DataFrame, SparkSession


class Refusal(Exception):
    """What is wrong, and what to do."""


class Files:
    """Goes through Hadoop's interface. A name is a path below the folder."""

    def __init__(self, spark: SparkSession, root: str) -> None:
        jvm: Any = spark.sparkContext._jvm
        self.spark = spark
        self.jvm = jvm
        self.root = root.rstrip("/")
        self.hadoop_path = jvm.org.apache.hadoop.fs.Path
        self.system = self.path("").getFileSystem(spark.sparkContext._jsc.hadoopConfiguration())
        self.system.setWriteChecksum(False)
        self.system.setVerifyChecksum(False)

    def path(self, name: str) -> Any:
        return self.hadoop_path(f"{self.root}/{name}")

    def local_path(self, name: str) -> str | None:
        place = self.system.makeQualified(self.path(name)).toUri()
        return str(place.getPath()) if place.getScheme() == "file" else None

    def is_same(self, other: Files) -> bool:
        own = self.system.makeQualified(self.path(""))
        return bool(own == other.system.makeQualified(other.path("")))

    def exists(self, name: str) -> bool:
        return bool(self.system.exists(self.path(name)))

    def size(self, name: str) -> int:
        return int(self.system.getFileStatus(self.path(name)).getLen())

    def pattern(self, name: str) -> str:
        """Spark and Hadoop would take brackets or a star in the folder's own path for a pattern."""
        return re.sub(r"[][{}*?\\]", r"\\\g<0>", self.root) + f"/{name}"

    def find(self, pattern: str) -> list[str]:
        """The names that match, in order."""
        found = self.system.globStatus(self.hadoop_path(self.pattern(pattern)))
        parts = pattern.count("/") + 1
        return sorted("/".join(it.getPath().toString().split("/")[-parts:]) for it in found)

    def open(self, name: str) -> closing[Any]:
        return closing(self.system.open(self.path(name)))

    def create(self, name: str) -> closing[Any]:
        return closing(self.system.create(self.path(name)))

    def read(self, name: str) -> bytes:
        with self.open(name) as stream:
            return bytes(stream.readAllBytes())

    def load(self, names: list[str], form: str = "parquet") -> DataFrame:
        """Each file is named, since a pattern would pass over a missing one."""
        # Without this option, every `key=value` in a path would become a column.
        reader = self.spark.read.option("recursiveFileLookup", True).option("mergeSchema", True)
        return reader.format(form).load([self.pattern(name) for name in names])

    def pieces(self, name: str, size: int) -> RDD[tuple[int, bytes]]:
        """A partition for each piece, with its offset. Hadoop refuses to read the last one."""
        hadoop, option = "org.apache.hadoop", "mapreduce.input.fileinputformat"
        path = self.jvm.org.apache.hadoop.util.StringUtils.escapeString(self.pattern(name))
        sizes = [f"{option}.split.minsize", f"{option}.split.maxsize"]
        sizes.append("fixedlengthinputformat.record.length")
        return self.spark.sparkContext.newAPIHadoopRDD(
            f"{hadoop}.mapreduce.lib.input.FixedLengthInputFormat",
            f"{hadoop}.io.LongWritable",
            f"{hadoop}.io.BytesWritable",
            conf={f"{option}.inputdir": path, **dict.fromkeys(sizes, str(size))},
            batchSize=1,
        )

    def write(self, name: str, content: bytes) -> None:
        with self.create(name) as stream:
            stream.write(content)
        self.sync(name)

    def publish(self, written: str, name: str) -> None:
        """Gives a written file this name, unless another file has it."""
        self.system.mkdirs(self.path(name).getParent())
        old, new = self.local_path(written), self.local_path(name)
        if old and new:
            # Hadoop's rename replaces a local file.
            with suppress(FileExistsError):
                os.link(old, new)
            self.sync(f"{name}/..")
            self.sync(".")
        elif not self.system.rename(self.path(written), self.path(name)) and not self.exists(name):
            raise Refusal(f"cannot write {self.root}/{name}")
        self.delete(written)

    def delete(self, name: str) -> None:
        self.system.delete(self.path(name), True)

    def make(self) -> None:
        """Makes the folder, and puts the names that lead to it on the disk."""
        above = ["."]
        while not self.exists(above[-1]):
            above.append(f"{above[-1]}/..")
        self.system.mkdirs(self.path("."))
        for folder in above[1:]:
            self.sync(folder)

    def sync(self, name: str) -> None:
        """Puts a local file, or a local folder's names, on the disk. Hadoop itself does not."""
        if place := self.local_path(name):
            descriptor = os.open(place, os.O_RDONLY)
            try:
                os.fsync(descriptor)
            finally:
                os.close(descriptor)
