// The SQL editor, with the documentation of the views and the named queries.

const FIRST_SQL = "SELECT run_id, time, program, profiler FROM runs ORDER BY run_id DESC";

// The name and the default of each parameter that SQL declares, and what it says of it.
const declaredParameters = (sql) => [...sql.matchAll(/^\s*-- @param (\w+) [^\s=]+=?(\S*) ?(.*)$/gm)].map(([, name, usual, meaning]) => ({ name, usual, meaning }));

// What a parameter is unless it is typed. The server knows those that take runs.
const pageValue = (name) => (name === "function" ? pickedName() : name === "measure" ? state.get("measure") : "");

function sqlQuestion(sql) {
  const values = declaredParameters(sql).map(({ name }) => [name, state.get(`$${name}`) || pageValue(name)]);
  return { ...shownRuns(), sql, parameters: Object.fromEntries(values.filter(([, value]) => value)) };
}

async function downloadCsv(sql, results) {
  try {
    const csv = await ask("sql", { ...sqlQuestion(sql), wants_csv: true });
    const href = URL.createObjectURL(new Blob([csv], { type: "text/csv" }));
    element("a", { href, download: "result.csv" }).click();
    URL.revokeObjectURL(href);
  } catch (error) {
    results.replaceChildren(problem(error));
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

async function showResult(sql, results) {
  try {
    const { table: result, isCut, about } = await askOnce("sql", sqlQuestion(sql));
    const cut = isCut && problem({ message: "the result was cut off after these rows", hint: "the CSV download has a higher limit" });
    const warnings = about?.selections.flatMap(({ warnings }) => warnings).map(problem) ?? [];
    results.replaceChildren(...[...warnings, cut, table("result", libraryColumns(result, false), result.rows)].filter(Boolean));
  } catch (error) {
    results.replaceChildren(problem(error));
  }
}

async function sqlView() {
  const { views, queries } = await askOnce("reference");
  const named = queries.find(({ name }) => name === state.get("query"));
  const sql = state.get("sql") || named?.sql || FIRST_SQL;
  const run = () => {
    lastAnswers.delete("sql");
    state.go({ sql: editor.value === named?.sql ? "" : editor.value, draft: "" });
  };
  const onkeydown = (event) => event.key === "Enter" && (event.ctrlKey || event.metaKey) && run();
  const oninput = () => state.note({ draft: editor.value });
  const editor = element("textarea", { id: "editor", spellcheck: "false", "aria-label": "SQL", onkeydown, oninput }, state.get("draft") || sql);
  const results = pane();
  const names = { "": "none", ...Object.fromEntries(queries.map(({ name }) => [name, name])) };
  const parameter = ({ name, usual, meaning }) => {
    const placeholder = name === "old" ? state.get("baseline") : ["runs", "new"].includes(name) ? shownRuns().runs.join(OR) : pageValue(name) || usual;
    const input = field(`$${name}`, name, { placeholder, title: meaning, size: 12 });
    input.lastChild.onchange = ({ target }) => {
      state.note({ [`$${name}`]: target.value.trim() });
      run();
    };
    return input;
  };
  const actions = controls(
    button("Run (Ctrl+Enter)", run, { id: "run" }),
    button("Download CSV", () => downloadCsv(editor.value, results), { id: "csv" }),
    choice("query", "Named query", names, { sql: "", draft: "" }),
    declaredParameters(sql).map(parameter),
  );
  const docs = element("section", { class: "pane side" }, element("h2", {}, "Views"), viewDocs(views));
  return { content: [panes(pane(editor, actions, results), docs)], start: () => showResult(sql, results) };
}
