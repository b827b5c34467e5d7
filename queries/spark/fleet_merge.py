"""Sums the heap and counter runs of a memprof-db Parquet folder into a run per build and profiler.

spark-submit fleet_merge.py INPUT OUTPUT [--label K=V]... [--since WHEN] [--until WHEN]
"""

from __future__ import annotations

import argparse
import hashlib
import json
import os
import re
import sys
import uuid
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import datetime, timezone
from enum import Enum, auto
from pathlib import Path
from typing import Any

from py4j.protocol import Py4JJavaError  # type: ignore[import-untyped]
from pyspark.errors import PySparkException
from pyspark.sql import DataFrame, Row, SparkSession
from pyspark.sql import functions as F

MARKER = "memprof-db-layout.json"
LAYOUTS = [1, 2]
REPLACES = "replaces.txt"
# Each heap measure, and the statistic in `alloc_sites` that it is the sum of.
MEASURES = {
    "bytes": "total_size",
    "allocs": "alloc_count",
    "accesses": "total_access_count",
    "lifetime": "total_lifetime",
    "peak": "peak_bytes",
    "live": "live_bytes",
    "temporary": "temporary_count",
}
LATER_MEASURES = ["peak", "live", "temporary"]
TIMELINE = ["timeline_ms", "timeline_owners", "timeline_bytes"]
# What is true of one recording or process only, and so of no sum.
OF_ONE_PROCESS = {
    **dict.fromkeys(["process", "recording", "command"], "string"),
    **dict.fromkeys(
        ["dump_order", "pid", "parent_pid", "exit_status", "duration_ms", "max_rss"], "bigint"
    ),
    **dict.fromkeys(TIMELINE, "array<bigint>"),
}
# The columns that the files of older runs lack, with their types.
LATER_COLUMNS = {
    "run": {
        **dict.fromkeys(LATER_MEASURES, "bigint"),
        "profiler": "string",
        "sample_period": "bigint",
        **OF_ONE_PROCESS,
    },
    "functions": {"short_name": "string"},
    "alloc_sites": {
        **dict.fromkeys(["peak_bytes", "live_bytes", "live_count", "temporary_count"], "bigint"),
        "path_id": "bigint",
        "owner_file": "string",
        "owner_line": "bigint",
    },
    "function_costs": {
        f"{role}_{measure}": "bigint"
        for role in ["self", "inclusive", "owned"]
        for measure in LATER_MEASURES
    },
}
# The tables without a statement in fleet_merge.sql, whose rows are merely united.
UNITED = ["source_lines", "declared_sites", "call_lists"] + [
    f"sample_{name}" for name in ["records", "lines", "targets", "costs", "symbols"]
]
# The columns of `function_costs` that only counter runs fill.
COUNTER_COLUMNS = [
    *["place", "counter_guid", "counter_name", "counter_name_bytes", "hash", "counters"],
    *["value_sites", "counts", "bitmap", "targets"],
]


def statements(file: str) -> list[tuple[str, str]]:
    """Each with the name of the table that it gives, or `setup`."""
    sections = Path(__file__).with_name(file).read_text().split("-- @")[1:]
    return [(head.split()[-1], sql) for head, sql in (s.split("\n", 1) for s in sections)]


HEAP = statements("fleet_merge.sql")
FUNCTIONS = [(name, sql) for name, sql in HEAP if "TEMPORARY FUNCTION" in sql]
STATEMENTS = {"heap": HEAP, "counter": FUNCTIONS + statements("fleet_counters.sql")}
TABLES = [name for name, _ in HEAP if name != "setup"] + UNITED + ["labels"]

# Each file has this and a CRC-32 of its other bytes just before its footer.
CHECKSUM_TAG = b"memprof-db crc32 "
CHECKSUM_LENGTH = len(CHECKSUM_TAG) + 8
# Checking a file is mostly waiting for its storage.
CHECKING_THREADS = 16


class Refusal(Exception):
    """What is wrong, and what to do."""


class Files:
    """Whatever file system Spark can reach, through Hadoop's interface to it."""

    def __init__(self, spark: SparkSession, root: str) -> None:
        jvm: Any = spark.sparkContext._jvm
        self.jvm = jvm
        self.root = root.rstrip("/")
        self.hadoop_path = jvm.org.apache.hadoop.fs.Path
        self.system = self.path("").getFileSystem(spark.sparkContext._jsc.hadoopConfiguration())
        self.system.setWriteChecksum(False)
        self.system.setVerifyChecksum(False)

    def path(self, name: str) -> Any:
        return self.hadoop_path(f"{self.root}/{name}")

    def exists(self, name: str) -> bool:
        return bool(self.system.exists(self.path(name)))

    def pattern(self, name: str) -> str:
        """Spark and Hadoop would take brackets or a star in the folder's own path for a pattern."""
        return re.sub(r"[][{}*?\\]", r"\\\g<0>", self.root) + f"/{name}"

    def find(self, pattern: str) -> list[Any]:
        found = self.system.globStatus(self.hadoop_path(self.pattern(pattern)))
        return [status.getPath() for status in found]

    def open(self, name: str) -> closing[Any]:
        return closing(self.system.open(self.path(name)))

    def create(self, name: str) -> closing[Any]:
        return closing(self.system.create(self.path(name)))

    def read(self, name: str) -> bytes:
        with self.open(name) as stream:
            return bytes(stream.readAllBytes())

    def write(self, name: str, content: bytes) -> None:
        with self.create(name) as stream:
            stream.write(content)
        self.sync(name)

    def sync(self, name: str) -> None:
        """Puts a local file, or a local folder's names, on the disk. Hadoop itself does not."""
        place = self.system.makeQualified(self.path(name)).toUri()
        if place.getScheme() != "file":
            return
        descriptor = os.open(place.getPath(), os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)

    def batches(self) -> list[str]:
        """Their paths below the folder, without those that others replace."""
        found = self.find("runs/run=*") + self.find("batches/batch=*")
        names = {f"{path.getParent().getName()}/{path.getName()}" for path in found}
        lists = [f"batches/{path.getParent().getName()}" for path in self.find(f"*/*/{REPLACES}")]
        texts = [self.read(f"{batch}/{REPLACES}").decode() for batch in lists if batch in names]
        return sorted(names - {line for text in texts for line in text.splitlines()})

    def check_layout(self) -> None:
        if not self.exists(MARKER):
            raise Refusal(f"{self.root} has no {MARKER}; name what export --parquet wrote")
        try:
            found = json.loads(self.read(MARKER))["layout"]
        except (ValueError, KeyError, TypeError):
            raise Refusal(f"{self.root}/{MARKER} names no layout; restore that file") from None
        if found not in LAYOUTS:
            raise Refusal(f"{self.root}/{MARKER} says layout {found}; use a newer job")

    def views_revision(self) -> int:
        """0 without views. The oldest name no revision."""
        if not self.exists("views.sql"):
            return 0
        found = re.search(rb"^-- @revision (\d+)$", self.read("views.sql"), re.MULTILINE)
        return int(found[1]) if found else 1

    def prepare_like(self, other: Files) -> None:
        above = ["."]
        while not self.exists(above[-1]):
            above.append(f"{above[-1]}/..")
        self.system.mkdirs(self.path("runs"))
        # These hold the names of the folders that were just made.
        for folder in above[1:]:
            self.sync(folder)
        if not self.exists(MARKER):
            self.write(MARKER, other.read(MARKER))
        self.check_layout()
        if self.views_revision() < other.views_revision():
            self.write("views.sql", other.read("views.sql"))
        self.sync(".")


class Verdict(Enum):
    RIGHT = auto()
    WRONG = auto()
    ABSENT = auto()
    NO_FOOTER = auto()
    NO_FILE = auto()


class Checksums:
    """A file may be larger than memory, so its pages only stream through Java."""

    def __init__(self, folder: Files) -> None:
        self.folder = folder
        self.copy = folder.jvm.org.apache.commons.io.IOUtils.copyLarge
        self.new_crc = folder.jvm.java.util.zip.CRC32
        self.counting_into = folder.jvm.java.util.zip.CheckedInputStream
        self.nowhere = folder.jvm.java.io.OutputStream.nullOutputStream()

    def footer_start(self, name: str, stream: Any) -> int:
        """Negative if there is none. A file ends with its footer, that one's length, and PAR1."""
        length_start = int(self.folder.system.getFileStatus(self.folder.path(name)).getLen()) - 8
        if length_start < 0:
            return length_start
        stream.seek(length_start)
        length = int.from_bytes(stream.readNBytes(4), "little")
        stream.seek(0)
        return length_start - length

    def text(self, crc: Any) -> bytes:
        return CHECKSUM_TAG + f"{crc.getValue():08x}".encode()

    def copy_with_checksum(self, name: str, new_name: str) -> None:
        with self.folder.open(name) as stream, self.folder.create(new_name) as out:
            crc = self.new_crc()
            counted = self.counting_into(stream, crc)
            self.copy(counted, out, 0, self.footer_start(name, stream))
            footer = counted.readAllBytes()
            out.write(self.text(crc) + footer)
        self.folder.sync(new_name)

    def verdict(self, name: str) -> Verdict:
        if not self.folder.exists(name):
            return Verdict.NO_FILE
        with self.folder.open(name) as stream:
            footer_start = self.footer_start(name, stream)
            if footer_start <= 0:
                return Verdict.NO_FOOTER
            crc = self.new_crc()
            counted = self.counting_into(stream, crc)
            self.copy(counted, self.nowhere, 0, max(0, footer_start - CHECKSUM_LENGTH))
            found = bytes(stream.readNBytes(CHECKSUM_LENGTH))
            if not found.startswith(CHECKSUM_TAG):
                return Verdict.ABSENT
            self.copy(counted, self.nowhere)
            return Verdict.RIGHT if found == self.text(crc) else Verdict.WRONG


def check_batch(checksums: Checksums, batch: str, tables: list[str]) -> None:
    """A batch has checksums in all its files or in none, but any release may write its labels."""
    folder = checksums.folder

    def damaged(name: str, problem: str) -> Refusal:
        remedy = (
            "if the folder changed meanwhile, start again; "
            "otherwise restore the file, or write all runs of its folder anew"
        )
        return Refusal(f"{folder.root}/{name} {problem}; {remedy}")

    has_checksums = batch.startswith("batches/")
    lacking = None
    for table in tables:
        name = f"{batch}/{table}.parquet"
        verdict = checksums.verdict(name)
        if verdict is Verdict.NO_FILE:
            raise damaged(name, "is missing")
        if verdict is Verdict.NO_FOOTER:
            raise damaged(name, "has no footer")
        if verdict is Verdict.WRONG:
            raise damaged(name, "is damaged: its bytes do not give its checksum")
        if verdict is Verdict.RIGHT:
            has_checksums |= table != "labels"
        # Only the first release, which wrote no checksums, gives this as a file's writer.
        elif not (table == "labels" and b"parquet-rs" in folder.read(name)):
            lacking = name
    if has_checksums and lacking:
        raise damaged(lacking, "lacks the checksum that the files beside it have")


def check_files(folder: Files, batches: list[str], tables: list[str]) -> None:
    checksums = Checksums(folder)
    with ThreadPoolExecutor(CHECKING_THREADS) as threads:
        list(threads.map(lambda batch: check_batch(checksums, batch, tables), batches))


def moment(text: str, is_end: bool) -> float:
    if text.startswith("@"):
        return int(text[1:])
    time = datetime.fromisoformat(re.sub("Z$", "+00:00", text))
    whole_day = 86399 if is_end and len(text) == len("2026-01-31") else 0
    return time.replace(tzinfo=time.tzinfo or timezone.utc).timestamp() + whole_day


def label(text: str) -> tuple[str, str]:
    key, value = text.split("=", 1)
    return key, value


def arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("input", help="a folder that export --parquet wrote")
    parser.add_argument("output", help="another folder, to which the sums are added")
    parser.add_argument("--label", type=label, action="append", default=[], metavar="K=V")
    parser.add_argument("--since", type=lambda text: moment(text, False), default=float("-inf"))
    parser.add_argument("--until", type=lambda text: moment(text, True), default=float("inf"))
    return parser.parse_args()


def read(spark: SparkSession, source: Files, table: str, batches: list[str]) -> DataFrame:
    """Adds `batch`, and `run` where only the folder's name has it."""
    # Each file is named, since a pattern would pass over a missing one.
    paths = [source.pattern(f"{batch}/{table}.parquet") for batch in batches]
    # Without this option, every `key=value` in a path would become a column.
    reader = spark.read.option("recursiveFileLookup", True)
    # A sum has no clock, so what a site held over time is not read.
    rows = reader.option("mergeSchema", True).parquet(*paths).drop("timeline")
    later = {**LATER_COLUMNS.get(table, {}), "run": "string"}
    batch = F.substring_index(F.substring_index("_metadata.file_path", "/", -3), "/", 2)
    absent = {name: F.lit(None).cast(later[name]) for name in later if name not in rows.columns}
    rows = rows.withColumns({"batch": batch, **absent})
    return rows.withColumn("run", F.coalesce("run", F.substring_index("batch", "=", -1)))


def batches_of(runs: list[Row]) -> list[str]:
    return sorted({run.batch for run in runs})


def last_dumps(runs: list[Row]) -> list[Row]:
    """The dumps of one process are cumulative, so only the last of them may go into a sum."""
    dumps = [run for run in runs if run.process is not None]
    dumps.sort(key=lambda run: (run.dump_order, run.sequence, run.time, run.run))
    last = {run.process: run.run for run in dumps}
    if earlier := len(dumps) - len(last):
        note = f"note: dumps of one process are cumulative, so {earlier} of them stay out"
        print(note, file=sys.stderr)
    return [run for run in runs if run.process is None or run.run == last[run.process]]


def by_build(runs: list[Row]) -> list[list[Row]]:
    """Profilers measure different things. Without a build id, the name tells programs apart."""
    builds = defaultdict(list)
    for run in runs:
        layout = run.layout if run.kind == "counter" else None
        program = None if run.build_id else run.program
        builds[layout, run.profiler, run.build_id, program].append(run)
    return list(builds.values())


def select(spark: SparkSession, source: Files, options: argparse.Namespace) -> list[list[Row]]:
    """The wanted runs of each build, in the order in which they fold."""
    batches = source.batches()
    runs: dict[str, Row] = {}
    labels = set()
    if batches:
        # The choice rests on the first two. The third tells whether they should have checksums.
        check_files(source, batches, ["run", "labels", "modules"])
        rows = read(spark, source, "labels", batches).collect()
        labels = {(row.batch, row.run, row.key, row.value) for row in rows}
        stored = read(spark, source, "run", batches).drop(*TIMELINE)
        # A run that several batches have is read from the first.
        for run in stored.orderBy("batch").collect():
            if run.kind is None:
                raise Refusal(f"{source.root}/{run.batch}/run.parquet is not ours")
            runs.setdefault(run.run, run)
    chosen = []
    for run in sorted(runs.values(), key=lambda run: (run.time, run.digest, run.run)):
        has_labels = all((run.batch, run.run, *label) in labels for label in options.label)
        if has_labels and options.since <= run.time <= options.until:
            chosen.append(run)
    wanted = [run for run in chosen if run.kind in STATEMENTS]
    if not wanted:
        raise Refusal(f"none of the {len(runs)} runs is a heap or counter run that was asked for")
    if others := len(chosen) - len(wanted):
        note = f"note: only heap and counter runs are summed, so {others} sample runs stay out"
        print(note, file=sys.stderr)
    return by_build(last_dumps(wanted))


def check_whole(spark: SparkSession, source: Files, runs: list[Row]) -> None:
    sql = "SELECT run, count(stack_id) AS sites FROM all_alloc_sites GROUP BY run"
    sites = {row.run: row.sites for row in spark.sql(sql).collect()}
    for run in runs:
        if sites.get(run.run, 0) != run.contexts:
            path = f"{source.root}/{run.batch}/alloc_sites.parquet"
            raise Refusal(f"{path} lacks some of a run's {run.contexts} contexts; export it again")


def for_each_measure(sql: str) -> str:
    """Repeats each line that holds `$measure` or `$statistic`, with every measure in turn."""
    lines = []
    for line in sql.splitlines():
        if "$measure" not in line and "$statistic" not in line:
            lines.append(line)
            continue
        for measure, statistic in MEASURES.items():
            lines.append(line.replace("$measure", measure).replace("$statistic", statistic))
    return "\n".join(lines)


def without_decimals(sql: str) -> str:
    """Lets unsigned aggregates run on plain integers, since wide decimals are far slower."""
    high = r"CAST(sum(shiftrightunsigned(\1, 32)) AS DECIMAL(19, 0))"
    sql = re.sub(r"sum\(unsigned\((\w+)\)\)", rf"({high} * 4294967296 + sum(\1 & 4294967295))", sql)
    # Flipping the sign bit makes the signed order the unsigned one.
    sign = "shiftleft(1L, 63)"
    return re.sub(r"(min|max)\(unsigned\((\w+)\)\)", rf"unsigned(\1(\2 ^ {sign}) ^ {sign})", sql)


def merge(spark: SparkSession, source: Files, runs: list[Row], digest: str) -> dict[str, DataFrame]:
    order = [(age, run.batch, run.run) for age, run in enumerate(runs)]
    ages = F.broadcast(spark.createDataFrame(order, "age long, batch string, run string"))

    inputs = {}
    for table in TABLES:
        rows = read(spark, source, table, batches_of(runs))
        inputs[table] = rows.join(ages, ["batch", "run"]).drop("batch")
        inputs[table].createOrReplaceTempView(f"all_{table}")

    if runs[0].kind == "heap":
        check_whole(spark, source, runs)
        inputs["function_costs"] = inputs["function_costs"].drop(*COUNTER_COLUMNS)
        tables = {table: inputs[table].drop("run", "age").distinct() for table in UNITED}
    else:
        # All but their counts is the same in each.
        tables = {table: rows.where("age = 0") for table, rows in inputs.items()}
    for table, sql in STATEMENTS[runs[0].kind]:
        result = spark.sql(without_decimals(for_each_measure(sql)))
        if table != "setup":
            # With `cache()`, a later statement that names the table would sum it all again.
            tables[table] = result.localCheckpoint()
            tables[table].createOrReplaceTempView(table)
    shared = inputs["labels"].groupBy("key", "value").agg(F.count("run").alias("runs"))
    tables["labels"] = shared.where(F.col("runs") == len(runs))
    own = {
        "format": "fleet merge",
        "source": f"{len(runs)} runs of {source.root}",
        "digest": digest,
    }
    columns = {name: F.lit(value) for name, value in own.items()}
    periods = [run.sample_period for run in runs if run.sample_period is not None]
    columns["sample_period"] = F.lit(max(periods, default=None)).cast("long")
    columns["repeat"] = F.lit(0).cast("long")
    for name, sql_type in OF_ONE_PROCESS.items():
        columns[name] = F.lit(None).cast(sql_type)
    tables["run"] = tables["run"].withColumns(columns)
    kept = {name: inputs[name].drop("run", "age").columns for name in tables}
    return {name: rows.select(kept[name]) for name, rows in tables.items()}


def write(target: Files, name: str, tables: dict[str, DataFrame]) -> None:
    """The run appears under its name whole, or not at all."""
    draft = f"unfinished/{uuid.uuid4()}"
    checksums = Checksums(target)
    target.system.mkdirs(target.path(f"{draft}/run"))
    for table, rows in tables.items():
        # A shuffle would lose the order of data accesses, which an export keeps.
        single = rows.coalesce(1) if table == "data_accesses" else rows.repartition(1)
        single.write.parquet(f"{target.root}/{draft}/{table}.parts", compression="zstd")
        [part] = target.find(f"{draft}/{table}.parts/*.parquet")
        written = f"{draft}/{table}.parts/{part.getName()}"
        checksums.copy_with_checksum(written, f"{draft}/run/{table}.parquet")
    target.sync(f"{draft}/run")
    if not target.exists(name):
        target.system.rename(target.path(f"{draft}/run"), target.path(name))
    target.sync("runs")
    target.system.delete(target.path(draft), True)
    if not target.exists(name):
        raise Refusal(f"cannot write {target.root}/{name}")


def free_tables(spark: SparkSession) -> None:
    """Otherwise the executors would keep each build's tables until the job ends."""
    for table in spark.sparkContext._jsc.getPersistentRDDs().values():
        table.unpersist(True)


def main() -> None:
    options = arguments()
    spark = SparkSession.builder.appName("memprof-db fleet merge").getOrCreate()
    source = Files(spark, options.input)
    target = Files(spark, options.output)
    source.check_layout()
    if source.system.makeQualified(source.path("")) == target.system.makeQualified(target.path("")):
        raise Refusal("the sums would be counted beside their own runs; name another output")
    builds = select(spark, source, options)
    check_files(source, batches_of([run for runs in builds for run in runs]), TABLES)
    target.prepare_like(source)
    batches = target.batches()
    known = read(spark, target, "run", batches).select("run", "batch").collect() if batches else []
    holders = {row.run: row.batch for row in known}
    for runs in builds:
        digest = hashlib.sha256(" ".join(run.run for run in runs).encode()).hexdigest()
        name = f"{digest[:32]}-0"
        batch = holders.get(name, f"runs/run={name}")
        if name not in holders:
            if target.exists(batch):
                raise Refusal(f"{target.root}/{batch} was pruned; compact that folder first")
            write(target, batch, merge(spark, source, runs, digest))
            free_tables(spark)
        check_files(target, [batch], TABLES)
        print(f"Summed {len(runs)} runs into {target.root}/{batch}", file=sys.stderr)


if __name__ == "__main__":
    try:
        main()
    except (Refusal, PySparkException, OSError) as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(2)
    except Py4JJavaError as error:
        print(f"error: {error.java_exception}", file=sys.stderr)
        sys.exit(2)
