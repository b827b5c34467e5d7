// Which runs the page shows. The server resolves the selectors once, and their run numbers then
// replace them in the address. So the header, the ticks, the views and a copied link all agree.
//
// The keys of the address are `runs`, `baseline`, `filter` and `only`. `default` repeats `runs` if
// the page chose those, and `narrow` is set from a change of the filters until it is resolved.
// `passed` has the shown runs that passed `filter`, since one such as `last:3` drops them later.

const KIND_NAMES = { heap: "heap", sample: "samples", counter: "counters" };
// The zoom is kept for other runs, but not which children it had passed over.
const ON_OTHER_RUNS = { skip: "" };

// A side's selectors are joined by " or ".
const OR = " or ";
const selectors = (text) => text.split(OR).map((selector) => selector.trim()).filter(Boolean);

// As in `1..3 or 7`.
function idRanges(ids) {
  const ranges = [];
  for (const id of ids.toSorted((a, b) => a - b)) {
    if (ranges.at(-1)?.last === id - 1) ranges.at(-1).last = id;
    else ranges.push({ first: id, last: id });
  }
  return ranges.map(({ first, last }) => (first === last ? `${first}` : `${first}..${last}`)).join(OR);
}

// A test for the run numbers that the address has under `key`.
function idTest(key) {
  const ranges = selectors(state.get(key)).map((range) => range.split("..").map(Number));
  return (id) => ranges.some(([first, last = first]) => first <= id && id <= last);
}

const isDefaultSelection = () => ["", state.get("default")].includes(state.get("runs"));

// The pairs of a key and a value that runs must have. They are JSON, since a value may hold any text.
function requiredLabels() {
  try {
    return JSON.parse(state.get("only")).map(([key, value]) => [String(key), value === null ? null : String(value)]);
  } catch {
    return [];
  }
}

const filters = () => ({ filter: selectors(state.get("filter")), only: requiredLabels(), passed: selectors(state.get("passed")) });

// Selected runs stay if they pass the new filters. The default is chosen again.
const onOtherFilters = () => ({ ...(isDefaultSelection() && { runs: "", default: "" }), narrow: "1", passed: "", ...ON_OTHER_RUNS });

const requiring = (labels) => ({ only: labels.length > 0 ? JSON.stringify(labels) : "", ...onOtherFilters() });

// The changes of state that add these labels to the required ones.
const alsoRequiring = (...labels) => requiring([...new Map([...requiredLabels(), ...labels])]);

// What the server last made of the selectors: its answer, or else an `error`. A report has neither.
let selection = {};
let resolvedQuestion = "";

function selectionQuestion() {
  const [runs, baseline] = ["runs", "baseline"].map((key) => selectors(state.get(key)));
  return { runs, baseline, ...filters(), measure: state.get("measure"), has_new_filters: Boolean(state.get("narrow")) };
}

async function resolveSelection() {
  const question = JSON.stringify(selectionQuestion());
  if (isReport || question === resolvedQuestion) return;
  const answer = await ask("selection", selectionQuestion()).catch((error) => ({ error }));
  if (question !== JSON.stringify(selectionQuestion())) return;
  selection = answer;
  resolvedQuestion = "";
  if (answer.error) return;
  const runs = idRanges(answer.runs.ids);
  const isDefault = answer.isDefault || isDefaultSelection();
  // Only samples have tags.
  const tag = answer.runs.kinds.includes("sample") ? state.get("tag") : "";
  const passed = state.get("filter") && idRanges([...new Set([...answer.runs.ids, ...answer.baseline.ids])]);
  state.note({ runs, baseline: idRanges(answer.baseline.ids), default: isDefault ? runs : "", narrow: "", passed, tag });
  resolvedQuestion = JSON.stringify(selectionQuestion());
}

// What the server needs to know of the runs that are shown.
function shownRuns() {
  const measure = state.get("measure");
  const isInTheWay = currentView().ignoresMeasure && !selection.measures?.includes(measure);
  return { runs: selectors(state.get("runs") || "latest"), baseline: selectors(state.get("baseline")), measure: isInTheWay ? "" : measure };
}

// As in `runs 1..3 of app (heap)`.
function describeSide({ ids, programs, kinds, isRunning }) {
  const what = [kinds.map((kind) => KIND_NAMES[kind]).join(" and "), isRunning && "written while it was still running"].filter(Boolean);
  const numbers = idRanges(ids).replaceAll(OR, ", ");
  return `run${ids.length === 1 ? "" : "s"} ${numbers}${programs.length > 0 ? ` of ${programs.join(", ")}` : ""} (${what.join(", ")})`;
}

function showLatest() {
  forgetAnswer("history");
  state.go({ runs: "", default: "", ...ON_OTHER_RUNS });
}

function measureChoice() {
  const own = selection.measures ?? [];
  const siblings = isDefaultSelection() ? (selection.siblingMeasures ?? []) : [];
  const names = [...own, ...siblings, state.get("measure")].filter(Boolean);
  const options = { "": "usual", ...Object.fromEntries(names.map((name) => [name, name])) };
  const needsOtherRuns = (measure) => siblings.includes(measure) && !own.includes(measure);
  const latestOfProgram = () => {
    const runs = `program=${selection.runs.programs[0].replaceAll(",", "\\,")},latest`;
    return { runs, default: runs };
  };
  return choice("measure", "Measure", options, (measure) => ({ ...(needsOtherRuns(measure) && latestOfProgram()), ...ON_OTHER_RUNS }));
}

function selectionControls() {
  const title = "Selectors such as 7, 3..9 or branch=main,latest, joined by “or”";
  return [
    field("runs", "Runs", { placeholder: "latest", size: 10, title }, () => ({ default: "", ...ON_OTHER_RUNS })),
    field("baseline", "against", { placeholder: "none", size: 10, title }, () => ON_OTHER_RUNS),
    measureChoice(),
    button("Latest", showLatest, { id: "latest", title: "Show the latest recording that passes the filters" }),
  ];
}

// A link for each filter, which removes it.
function filterChips() {
  const chip = (text, changes) => link(changes, { class: "chip", title: `Remove the filter ${text}` }, `${text} ×`);
  const labels = requiredLabels();
  const chips = labels.map(([key, value]) => chip(value === null ? `no ${key}` : `${key}=${value}`, () => requiring(labels.filter(([other]) => other !== key))));
  return [...chips, state.get("filter") && chip(state.get("filter"), () => ({ filter: "", ...onOtherFilters() }))];
}
