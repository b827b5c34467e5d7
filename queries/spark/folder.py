"""Reads which runs and labels a folder has, and adds a run. docs/parquet.md has the layout."""

from __future__ import annotations

import json
import re
import uuid
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

import checksums
from files import Files, Refusal

MARKER = "memprof-db-layout.json"
LAYOUT = 3
# The first views that read a log.
VIEWS_WITH_LOG = 14
TABLES = [
    *["run", "modules", "functions", "callsites", "source_lines", "alloc_sites", "histograms"],
    *["calls", "declared_sites", "data_accesses", "call_lists", "function_costs"],
    *[f"sample_{name}" for name in ["records", "lines", "targets", "costs", "symbols"]],
]
LOG_COLUMNS = {
    **dict.fromkeys(["change", "run", "batch", "key", "value", "kind", "build_id"], "string"),
    **dict.fromkeys(["number", "changed_at", "file_bytes", "time"], "bigint"),
    "tables": "array<string>",
}
# The columns of the table `run` that the log does not repeat.
NOT_LOGGED = [
    *["sequence", "timeline_ms", "timeline_owners", "timeline_bytes", "estimate", "hosts"],
    *["layout", "binary_ids", "vtable_guids", "vtable_symbols", "vtable_names", "traces"],
]
# The time of a label that came with its run, over which any change wins.
WITH_THE_RUN = 0


class LoggedRun(NamedTuple):
    name: str
    number: int
    batch: str
    kind: str
    time: int


@dataclass
class State:
    """What a folder has, up to some entry of its log."""

    entry: int = 0
    # Of that entry's file. The next entry repeats it.
    digest: str = ""
    # By name, without the removed ones.
    runs: dict[str, LoggedRun] = field(default_factory=dict)
    removed: set[str] = field(default_factory=set)
    last_number: int = 0
    # By run and key. A label that was taken away is None.
    labels: dict[tuple[str, str], str | None] = field(default_factory=dict)
    # For each batch, the tables that have a file.
    tables: dict[str, list[str]] = field(default_factory=dict)
    # `compact` may have deleted a batch that was begun at this entry or before, and never added.
    swept: int = 0

    def files(self, batches: list[str], tables: list[str]) -> list[str]:
        return [
            f"{it}/{name}.parquet" for it in batches for name in tables if name in self.tables[it]
        ]


def layout_of(folder: Files) -> int:
    if not folder.exists(MARKER):
        raise Refusal(f"{folder.root} has no {MARKER}; name what export --parquet wrote")
    try:
        found = int(json.loads(folder.read(MARKER))["layout"])
    except (ValueError, KeyError, TypeError):
        raise Refusal(f"{folder.root}/{MARKER} names no layout; restore that file") from None
    if not 1 <= found <= LAYOUT:
        raise Refusal(f"{folder.root}/{MARKER} says layout {found}; use a newer job")
    return found


def read_state(folder: Files) -> State:
    return read_log(folder) if layout_of(folder) == LAYOUT else read_without_log(folder)


def read_rows(folder: Files, names: list[str]) -> DataFrame:
    """The rows of a table's files. Adds `batch`, and `run` where only the batch's name has it."""
    rows = folder.load(names)
    batch = F.substring_index(F.substring_index("_metadata.file_path", "/", -3), "/", 2)
    run = F.col("run") if "run" in rows.columns else F.lit(None)
    return rows.withColumns(
        {"batch": batch, "run": F.coalesce(run, F.substring_index(batch, "=", -1))}
    )


def entry_of(name: str) -> int:
    return int(name[-len("000000000001.parquet") : -len(".parquet")])


def log_files(folder: Files) -> list[str]:
    """The highest index, and the entries of the log above it."""
    numbered = "[0-9]" * 12 + ".parquet"
    # In this order, an entry that `compact` deletes meanwhile is in an index that is found.
    log = folder.find(f"log/{numbered}")
    index = folder.find(f"index/{numbered}")[-1:]
    indexed = entry_of(index[0]) if index else 0
    above = [name for name in log if entry_of(name) > indexed]
    if not index + above or above and entry_of(above[-1]) != indexed + len(above):
        raise Refusal(f"{folder.root}/log lacks an entry; start again, or restore it")
    return index + above


def digest_of(folder: Files, name: str) -> str:
    # Python has no BLAKE3 of its own.
    blake3 = folder.jvm.org.apache.commons.codec.digest.Blake3
    return bytes(blake3.hash(folder.read(name))).hex()[:32]


def read_log(folder: Files) -> State:
    names = log_files(folder)
    checksums.check(folder, names)
    changes = folder.load(names).select(*LOG_COLUMNS, "_metadata.file_name")
    rows = sorted(changes.collect(), key=lambda row: entry_of(row.file_name))

    # Of the rows for one run or batch, that of the highest entry wins.
    state = State(entry=entry_of(names[-1]))
    runs = {}
    for row in rows:
        if row.change == "run":
            runs[row.run] = LoggedRun(row.run, row.number, row.batch, row.kind, row.time)
        elif row.change == "batch":
            state.tables[row.batch] = row.tables
        elif row.change == "sweep":
            state.swept = max(state.swept, row.number)
        elif row.change == "entry":
            state.digest = row.value
    # An index has its own entry's digest, and an entry that of the one before.
    if names[-1].startswith("log/"):
        state.digest = digest_of(folder, names[-1])

    # For a label or a removal, the latest change wins, and then the greatest value.
    stamped = [row for row in rows if row.change in ["label", "presence"]]
    stamped.sort(key=lambda row: (row.changed_at, row.value is not None, row.value))
    state.labels = {(row.run, row.key): row.value for row in stamped if row.change == "label"}
    presence = {row.run: row.value for row in stamped if row.change == "presence"}
    state.removed = {name for name, value in presence.items() if value == "removed"}
    state.runs = {name: it for name, it in runs.items() if it.batch and name not in state.removed}
    state.last_number = max((run.number for run in runs.values()), default=0)
    return state


def read_without_log(folder: Files) -> State:
    """In layouts 1 and 2, every batch counts unless another replaces it, and has its labels."""
    found = folder.find("runs/run=*") + folder.find("batches/batch=*")
    lists = folder.find("batches/batch=*/replaces.txt")
    replaced = {line for name in lists for line in folder.read(name).decode().splitlines()}
    batches = sorted(set(found) - replaced)
    state = State(tables={batch: [*TABLES, "labels"] for batch in batches})
    if not batches:
        return state
    # The third tells whether the others should have checksums.
    checksums.check(folder, state.files(batches, ["run", "labels", "modules"]))

    # A run that several batches have is read from the first.
    stored = read_rows(folder, state.files(batches, ["run"]))
    stored = stored.select("run", "batch", "kind", "time", "sequence").orderBy(F.desc("batch"))
    first = {row.run: row for row in stored.collect()}
    ordered = sorted(first.values(), key=lambda row: (row.sequence, row.time, row.run))
    for number, row in enumerate(ordered, 1):
        state.runs[row.run] = LoggedRun(row.run, number, row.batch, row.kind, row.time)
    for row in read_rows(folder, state.files(batches, ["labels"])).collect():
        if row.run in first and first[row.run].batch == row.batch:
            state.labels[row.run, row.key] = row.value
    return state


def views_revision(folder: Files) -> int:
    """0 without views. The oldest name no revision."""
    if not folder.exists("views.sql"):
        return 0
    found = re.search(rb"^-- @revision (\d+)$", folder.read("views.sql"), re.MULTILINE)
    return int(found[1]) if found else 1


def check_can_add_to(folder: Files) -> None:
    if folder.exists(MARKER) and (found := layout_of(folder)) < LAYOUT:
        remedy = f"upgrade it with `memprof-db compact --db {folder.root}`"
        raise Refusal(f"{folder.root} has layout {found}; {remedy}")


def prepare(folder: Files, like: Files) -> State:
    """Makes the folder unless it exists, with the views of another."""
    folder.make()
    if views_revision(like) >= max(VIEWS_WITH_LOG, views_revision(folder) + 1):
        folder.write("views.sql", like.read("views.sql"))
    if not folder.exists(MARKER):
        # The marker comes last, so that a folder with a marker and no log is known to be damaged.
        append(folder, State(), [])
        draft = f".{uuid.uuid4()}"
        folder.write(draft, json.dumps({"layout": LAYOUT}).encode() + b"\n")
        folder.publish(draft, MARKER)
    return read_log(folder)


def append(
    folder: Files, state: State, changes: list[dict[str, Any]], run: DataFrame | None = None
) -> None:
    """Writes the entry that follows `state`, unless another writer has done so."""
    entry = {"change": "entry", "number": state.entry + 1, "value": state.digest}
    schema = ", ".join(f"`{name}` {sql_type}" for name, sql_type in LOG_COLUMNS.items())
    cells = [[row.get(name) for name in LOG_COLUMNS] for row in [entry, *changes]]
    rows = folder.spark.createDataFrame(cells, schema)
    if run is not None:
        rows = rows.unionByName(run, allowMissingColumns=True)
    draft = f"{uuid.uuid4()}.draft"
    checksums.write(folder, draft, rows.coalesce(1))
    folder.publish(draft, f"log/{state.entry + 1:012}.parquet")


def add_run(
    folder: Files, state: State, name: str, tables: dict[str, DataFrame], labels: dict[str, str]
) -> State:
    """Writes a batch of one run, and then the entry by which it counts. Returns the new state."""
    begun_at = state.entry
    batch = f"batches/batch={begun_at:012}-{uuid.uuid4().hex[:16]}"
    files = {}
    for table, rows in tables.items():
        if not rows.isEmpty():
            # A shuffle would lose the order of data accesses, which an export keeps.
            single = rows.coalesce(1) if table == "data_accesses" else rows.repartition(1)
            files[table] = f"{batch}/{table}.parquet"
            checksums.write(folder, files[table], single.withColumn("run", F.lit(name)))
    for above in [batch, "batches", "."]:
        folder.sync(above)

    size = sum(folder.size(file) for file in files.values())
    changes: list[dict[str, Any]] = [
        {"change": "batch", "batch": batch, "number": 1, "tables": list(files), "file_bytes": size}
    ]
    for key, value in labels.items():
        label = {"run": name, "key": key, "value": value, "changed_at": WITH_THE_RUN}
        changes.append({"change": "label", **label})
    summary = folder.load([files["run"]]).drop(*NOT_LOGGED)
    # Only reading the log again tells that our entry won, and that no index has passed it by.
    while name not in state.runs and name not in state.removed:
        if state.swept >= begun_at:
            raise Refusal(f"compact may have deleted {folder.root}/{batch}; start again")
        place = {"change": "run", "batch": batch, "number": state.last_number + 1}
        run = summary.withColumns({column: F.lit(value) for column, value in place.items()})
        append(folder, state, changes, run)
        state = read_log(folder)
    return state
