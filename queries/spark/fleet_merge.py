"""Sums the heap and counter runs of a memprof-db Parquet folder into a run per build and profiler.

spark-submit fleet_merge.py INPUT OUTPUT [--label K=V]... [--since WHEN] [--until WHEN]
"""

from __future__ import annotations

import argparse
import hashlib
import re
import sys
from collections import defaultdict
from datetime import datetime, timezone

from py4j.protocol import Py4JJavaError  # type: ignore[import-untyped]
from pyspark.errors import PySparkException
from pyspark.sql import Row, SparkSession

import checksums
import folder
import sums
from files import Files, Refusal
from folder import TABLES, LoggedRun, State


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


def note(text: str) -> None:
    print(f"note: {text}", file=sys.stderr)


def select(state: State, options: argparse.Namespace) -> list[LoggedRun]:
    chosen = []
    for run in state.runs.values():
        has_labels = all(state.labels.get((run.name, key)) == value for key, value in options.label)
        if has_labels and options.since <= run.time <= options.until:
            chosen.append(run)
    wanted = [run for run in chosen if run.kind in sums.STATEMENTS]
    if not wanted:
        total = len(state.runs)
        raise Refusal(f"none of the {total} runs is a heap or counter run that was asked for")
    if others := len(chosen) - len(wanted):
        note(f"only heap and counter runs are summed, so {others} sample runs stay out")
    return wanted


def read_checked(source: Files, state: State, wanted: list[LoggedRun]) -> list[Row]:
    """Checks the batches of these runs, and gives their rows in the order in which they fold."""
    batches = sorted({run.batch for run in wanted})
    checksums.check(source, state.files(batches, TABLES))
    stored = sums.read_table(source, "run", state.files(batches, ["run"])).drop(*sums.TIMELINE)
    rows = {(row.batch, row.run): row for row in stored.collect()}
    for run in wanted:
        if (run.batch, run.name) not in rows:
            raise checksums.damaged(source, f"{run.batch}/run.parquet", f"lacks run {run.number}")
    runs = [rows[run.batch, run.name] for run in wanted]
    return sorted(runs, key=lambda run: (run.time, run.digest, run.run))


def last_dumps(state: State, runs: list[Row]) -> list[Row]:
    """The dumps of one process are cumulative, so only the last of them may go into a sum."""
    dumps = [run for run in runs if run.process is not None]
    dumps.sort(key=lambda run: (run.dump_order, state.runs[run.run].number))
    last = {run.process: run.run for run in dumps}
    if earlier := len(dumps) - len(last):
        note(f"dumps of one process are cumulative, so {earlier} of them stay out")
    return [run for run in runs if run.process is None or run.run == last[run.process]]


def by_build(runs: list[Row]) -> list[list[Row]]:
    """Profilers measure different things. Without a build id, the name tells programs apart."""
    builds = defaultdict(list)
    for run in runs:
        layout = run.layout if run.kind == "counter" else None
        program = None if run.build_id else run.program
        builds[layout, run.profiler, run.build_id, program].append(run)
    # A sum has the time of its last run, and the sums are numbered in that order.
    return sorted(builds.values(), key=lambda runs: runs[-1].time)


def common_labels(state: State, runs: list[Row]) -> dict[str, str]:
    return {
        key: value
        for (name, key), value in state.labels.items()
        if name == runs[0].run
        and value is not None
        and all(state.labels.get((run.run, key)) == value for run in runs)
    }


def main() -> None:
    options = arguments()
    spark = SparkSession.builder.appName("memprof-db fleet merge").getOrCreate()
    source = Files(spark, options.input)
    target = Files(spark, options.output)
    if source.is_same(target):
        raise Refusal("the sums would be counted beside their own runs; name another output")
    folder.check_can_add_to(target)
    state = folder.read_state(source)
    builds = by_build(last_dumps(state, read_checked(source, state, select(state, options))))
    summed = folder.prepare(target, like=source)
    for runs in builds:
        digest = hashlib.sha256(" ".join(run.run for run in runs).encode()).hexdigest()
        name = f"{digest[:32]}-0"
        if name not in summed.runs and name not in summed.removed:
            tables = sums.merge(source, state, runs, digest)
            summed = folder.add_run(target, summed, name, tables, common_labels(state, runs))
            sums.free_tables(spark)
        if run := summed.runs.get(name):
            checksums.check(target, summed.files([run.batch], TABLES))
            print(
                f"Summed {len(runs)} runs into run {run.number} of {target.root}", file=sys.stderr
            )
        else:
            note(f"the sum of {len(runs)} runs was pruned from {target.root}, and stays removed")


if __name__ == "__main__":
    try:
        main()
    except (Refusal, PySparkException, OSError) as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(2)
    except Py4JJavaError as error:
        print(f"error: {error.java_exception}", file=sys.stderr)
        sys.exit(2)
