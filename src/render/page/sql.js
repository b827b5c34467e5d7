// The SQL editor, with the documentation of the views and the named queries.

const FIRST_SQL = "SELECT run_id, time, program, profiler FROM runs ORDER BY run_id DESC";

// These weigh runs against each other, and have nothing to say about a single one.
const RECIPES_OF_HISTORY = ["decay", "balance", "stable-cold", "drop-stale"];

// The name, the type and the default of each parameter that SQL declares, and what it says of it.
const declaredParameters = (sql) => [...sql.matchAll(/^\s*-- @param (\w+) ([^\s=]+)=?(\S*) ?(.*)$/gm)].map(([, name, type, usual, meaning]) => ({ name, type, usual, meaning }));

// A query about the history gets all the filtered runs of these kinds. Others get the selected runs.
function historyKinds(sql) {
  const type = declaredParameters(sql).find(({ name }) => name === "runs")?.type ?? "";
  if (!type || !(/(dumps|series)$/.test(type) || RECIPES_OF_HISTORY.includes(state.get("query")))) return [];
  const kind = type.split("-")[0];
  if (kind === "mixed") return Object.keys(KIND_NAMES);
  return Object.hasOwn(KIND_NAMES, kind) ? [kind] : (selection.runs?.kinds ?? ["heap"]);
}

// What a parameter is unless it is typed. The server knows those that take runs.
function pageValue(name) {
  if (name === "measure") return shownRuns().measure || (selection.sampleMeasure ?? "");
  return name === "function" ? pickedName() : "";
}

function sqlQuestion(sql) {
  const values = declaredParameters(sql).map(({ name }) => [name, state.get(`$${name}`) || pageValue(name)]);
  return { ...shownRuns(), ...filters(), history_kinds: historyKinds(sql), sql, parameters: Object.fromEntries(values.filter(([, value]) => value)) };
}

// The changes of state that remove every key with this prefix.
const withoutKeys = (prefix) => Object.fromEntries(state.keys().filter((key) => key.startsWith(prefix)).map((key) => [key, ""]));

async function downloadCsv(sql) {
  try {
    const csv = await ask("sql", { ...sqlQuestion(sql), wants_csv: true });
    const href = URL.createObjectURL(new Blob([csv], { type: "text/csv" }));
    element("a", { href, download: "result.csv" }).click();
    URL.revokeObjectURL(href);
  } catch (error) {
    if (byId("results")) update(byId("results"), problem(error));
  }
}

function viewDocs(views) {
  const entries = new Map();
  for (const { view, column, type, meaning } of records(views)) {
    if (column === null) entries.set(view, element("details", {}, element("summary", { class: "code" }, view), note(meaning)));
    else entries.get(view).append(element("p", {}, element("strong", { class: "code" }, column), ` ${type.toLowerCase()}. ${meaning}`));
  }
  return element("div", { id: "scroll-views", class: "scroll" }, [...entries.values()]);
}

// The last result is called `result`, and those before it have a number too.
function resultTables({ earlier, table: last, isCut, about }) {
  const cut = isCut && problem({ message: "the result was cut off after these rows", hint: "the CSV download has a higher limit" });
  const warnings = about?.selections.flatMap(({ warnings }) => warnings).map(problem) ?? [];
  const shown = (result, name) => table(name, libraryColumns(result, false), result.rows);
  return [...warnings, ...earlier.map((result, index) => shown(result, `result${index + 1}`)), cut, shown(last, "result")];
}

// Draws the last results, which stay in the page until the next ones come.
let drawResults = () => [];

async function showResults(sql) {
  const rendering = renderings;
  const draw = await askOnce("sql", sqlQuestion(sql)).then(
    (answer) => () => resultTables(answer),
    (error) => () => [problem(error)],
  );
  await endOfClick;
  if (rendering !== renderings) return;
  drawResults = draw;
  update(byId("results"), draw());
}

// A result comes in the order that its SQL asks for, and not in that of an earlier one.
function runSql(named, changes = {}) {
  const { value } = byId("editor");
  forgetAnswer("sql");
  state.go({ sql: value === named?.sql ? "" : value, draft: "", ...withoutKeys("sort-result"), ...changes });
}

function parameterField({ name, usual, meaning }, sql, named) {
  const runs = historyKinds(sql).length > 0 ? "the history" : state.get("runs");
  const placeholder = name === "old" ? state.get("baseline") : ["runs", "new"].includes(name) ? runs : pageValue(name) || usual;
  const onchange = ({ target }) => runSql(named, { [`$${name}`]: target.value.trim() });
  return field(`$${name}`, name, { placeholder, title: meaning, size: 12, onchange });
}

async function sqlView() {
  const { views, queries } = await askOnce("reference");
  const named = queries.find(({ name }) => name === state.get("query"));
  const sql = state.get("sql") || named?.sql || FIRST_SQL;
  const onkeydown = (event) => {
    if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) runSql(named);
  };
  const oninput = ({ target }) => state.note({ draft: target.value });
  const editor = element("textarea", { id: "editor", spellcheck: "false", "aria-label": "SQL", onkeydown, oninput }, state.get("draft") || sql);
  const names = { "": "none", ...Object.fromEntries(queries.map(({ name }) => [name, name])) };
  const actions = controls(
    button("Run (Ctrl+Enter)", () => runSql(named), { id: "run" }),
    button("Download CSV", () => downloadCsv(byId("editor").value), { id: "csv" }),
    choice("query", "Named query", names, () => ({ sql: "", draft: "", ...withoutKeys("sort-result"), ...withoutKeys("$") })),
    declaredParameters(sql).map((parameter) => parameterField(parameter, sql, named)),
  );
  const results = element("section", { id: "results", class: "pane" }, drawResults());
  const docs = element("section", { class: "pane side" }, element("h2", {}, "Views"), viewDocs(views));
  return { content: [panes(pane(editor, actions, results), docs)], start: () => showResults(sql) };
}
