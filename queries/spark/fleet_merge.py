"""Sums the heap runs of a memprof-db Parquet folder into one run per build.

spark-submit fleet_merge.py INPUT OUTPUT [--label K=V]... [--since WHEN] [--until WHEN]
"""

import argparse
import hashlib
import json
import sys
import uuid
from collections import defaultdict
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from pyspark.errors import PySparkException
from pyspark.sql import DataFrame, Row, SparkSession
from pyspark.sql import functions as F

MARKER = "memprof-db-layout.json"
LAYOUT = 1
# The tables without a statement in fleet_merge.sql, whose rows are merely united.
UNITED = ["source_lines", "declared_sites", "call_lists"] + [
    f"sample_{name}" for name in ["records", "lines", "targets", "costs", "symbols"]
]


class Refusal(Exception):
    """What is wrong, and what to do."""


class Files:
    """Whatever file system Spark can reach, through Hadoop's interface to it."""

    def __init__(self, spark: SparkSession, root: str) -> None:
        jvm: Any = spark.sparkContext._jvm
        self.root = root.rstrip("/")
        self.hadoop_path = jvm.org.apache.hadoop.fs.Path
        self.system = self.path("").getFileSystem(spark.sparkContext._jsc.hadoopConfiguration())
        self.system.setWriteChecksum(False)
        self.system.setVerifyChecksum(False)

    def path(self, name: str) -> Any:
        return self.hadoop_path(f"{self.root}/{name}")

    def exists(self, name: str) -> bool:
        return bool(self.system.exists(self.path(name)))

    def find(self, pattern: str) -> list[Any]:
        return [status.getPath() for status in self.system.globStatus(self.path(pattern))]

    def read(self, name: str) -> bytes:
        stream = self.system.open(self.path(name))
        content = bytes(stream.readAllBytes())
        stream.close()
        return content

    def check_layout(self) -> None:
        if not self.exists(MARKER):
            raise Refusal(f"{self.root} has no {MARKER}; name what export --parquet wrote")
        if (found := json.loads(self.read(MARKER))["layout"]) != LAYOUT:
            raise Refusal(f"{self.root}/{MARKER} says layout {found}; use a newer job")

    def prepare_like(self, other: "Files") -> None:
        self.system.mkdirs(self.path("runs"))
        for name in ["views.sql", MARKER]:
            if other.exists(name) and not self.exists(name):
                stream = self.system.create(self.path(name))
                stream.write(other.read(name))
                stream.close()
        self.check_layout()


def moment(text: str, is_end: bool) -> float:
    if text.startswith("@"):
        return int(text[1:])
    time = datetime.fromisoformat(text)
    whole_day = 86399 if is_end and len(text) == len("2026-01-31") else 0
    return time.replace(tzinfo=time.tzinfo or UTC).timestamp() + whole_day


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


def read(spark: SparkSession, source: Files, table: str, runs: list[str]) -> DataFrame:
    """Each file is named, since a pattern would pass over a missing one."""
    paths = [f"{source.root}/runs/run={run}/{table}.parquet" for run in runs]
    return spark.read.option("basePath", f"{source.root}/runs").parquet(*paths)


def select(spark: SparkSession, source: Files, options: argparse.Namespace) -> list[list[Row]]:
    """The wanted runs of each build, in the order in which they fold."""
    names = [path.getName().removeprefix("run=") for path in source.find("runs/run=*")]
    builds = defaultdict(list)
    if names:
        labels = {(r.run, r.key, r.value) for r in read(spark, source, "labels", names).collect()}
        for run in read(spark, source, "run", names).orderBy("time", "digest", "run").collect():
            if run.kind is None:
                raise Refusal(f"{source.root}/runs/run={run.run}/run.parquet is not ours")
            has_labels = all((run.run, *wanted) in labels for wanted in options.label)
            if run.kind == "heap" and has_labels and options.since <= run.time <= options.until:
                builds[run.build_id].append(run)
    if not builds:
        raise Refusal(f"none of the {len(names)} runs is a heap run with those labels and times")
    return list(builds.values())


def check_whole(spark: SparkSession, source: Files, runs: list[Row]) -> None:
    sql = "SELECT run, count(stack_id) AS sites FROM all_alloc_sites GROUP BY run"
    sites = {row.run: row.sites for row in spark.sql(sql).collect()}
    for run in runs:
        if sites.get(run.run, 0) != run.contexts:
            path = f"{source.root}/runs/run={run.run}/alloc_sites.parquet"
            raise Refusal(f"{path} lacks its run's {run.contexts} contexts; export that run again")


def merge(spark: SparkSession, source: Files, runs: list[Row], digest: str) -> dict[str, DataFrame]:
    names = [run.run for run in runs]
    ages = F.broadcast(spark.createDataFrame(list(enumerate(names)), "age long, run string"))
    sections = Path(__file__).with_suffix(".sql").read_text().split("-- @")[1:]
    statements = [(head.split()[-1], sql) for head, sql in (s.split("\n", 1) for s in sections)]

    inputs = {}
    for table in [name for name, _ in statements if name != "setup"] + UNITED + ["labels"]:
        inputs[table] = read(spark, source, table, names)
        inputs[table].join(ages, "run").createOrReplaceTempView(f"all_{table}")
    check_whole(spark, source, runs)

    tables = {table: inputs[table].drop("run").distinct() for table in UNITED}
    for table, sql in statements:
        result = spark.sql(sql)
        if table != "setup":
            tables[table] = result.cache()
            tables[table].createOrReplaceTempView(table)
    shared = inputs["labels"].groupBy("key", "value").agg(F.count("run").alias("runs"))
    tables["labels"] = shared.where(F.col("runs") == len(runs))
    own = {
        "format": "fleet merge",
        "source": f"{len(runs)} runs of {source.root}",
        "digest": digest,
    }
    columns = {name: F.lit(value) for name, value in own.items()}
    tables["run"] = tables["run"].withColumns({**columns, "repeat": F.lit(0).cast("long")})
    return {name: rows.select(inputs[name].drop("run").columns) for name, rows in tables.items()}


def write(target: Files, name: str, tables: dict[str, DataFrame]) -> None:
    """The run appears under its name whole, or not at all."""
    draft = f"unfinished/{uuid.uuid4()}"
    target.system.mkdirs(target.path(f"{draft}/run"))
    for table, rows in tables.items():
        # A shuffle would lose the order of data accesses, which an export keeps.
        single = rows.coalesce(1) if table == "data_accesses" else rows.repartition(1)
        single.write.parquet(f"{target.root}/{draft}/{table}.parts", compression="zstd")
        [part] = target.find(f"{draft}/{table}.parts/*.parquet")
        if not target.system.rename(part, target.path(f"{draft}/run/{table}.parquet")):
            raise Refusal(f"cannot write in {target.root}/{draft}")
    if not target.exists(name):
        target.system.rename(target.path(f"{draft}/run"), target.path(name))
    target.system.delete(target.path(draft), True)
    if not target.exists(name):
        raise Refusal(f"cannot write {target.root}/{name}")


def main() -> None:
    options = arguments()
    spark = SparkSession.builder.appName("memprof-db fleet merge").getOrCreate()
    spark.conf.set("spark.sql.sources.partitionColumnTypeInference.enabled", False)
    source, target = Files(spark, options.input), Files(spark, options.output)
    source.check_layout()
    if source.system.makeQualified(source.path("")) == target.system.makeQualified(target.path("")):
        raise Refusal("the sums would be counted beside their own runs; name another output")
    builds = select(spark, source, options)
    target.prepare_like(source)
    for runs in builds:
        digest = hashlib.sha256(" ".join(run.run for run in runs).encode()).hexdigest()
        name = f"runs/run={digest[:32]}-0"
        if not target.exists(name):
            write(target, name, merge(spark, source, runs, digest))
            spark.catalog.clearCache()
        print(f"Summed {len(runs)} runs into {target.root}/{name}", file=sys.stderr)


if __name__ == "__main__":
    try:
        main()
    except (Refusal, PySparkException) as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(2)
