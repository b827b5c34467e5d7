"""Sums the runs of one build, by the statements of fleet_merge.sql and fleet_counters.sql."""

from __future__ import annotations

import re
from pathlib import Path
from typing import NamedTuple

from pyspark.sql import DataFrame, Row, SparkSession
from pyspark.sql import functions as F

from files import Files, Refusal
from folder import TABLES, State, read_rows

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


class Statement(NamedTuple):
    # The table that it gives, or `setup`.
    table: str
    # It is left out unless each of these tables has a file.
    needs: list[str]
    sql: str


def statements(file: str) -> list[Statement]:
    """Each follows a line `-- @table NAME` or `-- @setup`, which may end with `needs TABLE...`."""
    found = []
    for section in Path(__file__).with_name(file).read_text().split("-- @")[1:]:
        head, sql = section.split("\n", 1)
        name, _, needs = head.partition(" needs ")
        table = name.split()[-1]
        own = [] if table == "setup" else [table]
        found.append(Statement(table, own + needs.split(), sql))
    return found


HEAP = statements("fleet_merge.sql")
FUNCTIONS = [statement for statement in HEAP if "TEMPORARY FUNCTION" in statement.sql]
STATEMENTS = {"heap": HEAP, "counter": FUNCTIONS + statements("fleet_counters.sql")}


def read_table(source: Files, table: str, files: list[str]) -> DataFrame:
    # A sum has no clock, so what a site held over time is not read.
    rows = read_rows(source, files).drop("timeline")
    later = LATER_COLUMNS.get(table, {})
    absent = {name: F.lit(None).cast(later[name]) for name in later if name not in rows.columns}
    return rows.withColumns(absent)


def check_whole(source: Files, runs: list[Row], sites: DataFrame | None) -> None:
    counts = {}
    if sites is not None:
        counted = sites.groupBy("run").agg(F.count("stack_id").alias("sites"))
        counts = {row.run: row.sites for row in counted.collect()}
    for run in runs:
        if counts.get(run.run, 0) != run.contexts:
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


def merge(source: Files, state: State, runs: list[Row], digest: str) -> dict[str, DataFrame]:
    """The tables of the sum. `runs` are rows of the table `run`, in the order in which they fold."""
    spark = source.spark
    order = [(age, run.batch, run.run) for age, run in enumerate(runs)]
    ages = F.broadcast(spark.createDataFrame(order, "age long, batch string, run string"))

    inputs = {}
    batches = sorted({run.batch for run in runs})
    for table in TABLES:
        if files := state.files(batches, [table]):
            rows = read_table(source, table, files)
            inputs[table] = rows.join(ages, ["batch", "run"]).drop("batch")
            inputs[table].createOrReplaceTempView(f"all_{table}")

    if runs[0].kind == "heap":
        check_whole(source, runs, inputs.get("alloc_sites"))
        if "function_costs" in inputs:
            inputs["function_costs"] = inputs["function_costs"].drop(*COUNTER_COLUMNS)
        united = [table for table in UNITED if table in inputs]
        tables = {table: inputs[table].drop("run", "age").distinct() for table in united}
    else:
        # All but their counts is the same in each.
        tables = {table: rows.where("age = 0") for table, rows in inputs.items()}
    # Empty runs have nothing to sum.
    tables["run"] = inputs["run"].where(F.col("age") == len(runs) - 1)
    for table, needs, sql in STATEMENTS[runs[0].kind]:
        if not all(name in inputs for name in needs):
            continue
        result = spark.sql(without_decimals(for_each_measure(sql)))
        if table != "setup":
            # With `cache()`, a later statement that names the table would sum it all again.
            tables[table] = result.localCheckpoint()
            tables[table].createOrReplaceTempView(table)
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


def free_tables(spark: SparkSession) -> None:
    """Otherwise the executors would keep each build's tables until the job ends."""
    for table in spark.sparkContext._jsc.getPersistentRDDs().values():
        table.unpersist(True)
