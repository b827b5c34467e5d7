// The programs with their trends, and the runs with their labels. In the explorer, one picks runs here.

const PIXELS_PER_RUN_LABEL = 44;
const LONGEST_CAPTION = 12;
const LONGEST_LABEL = 28;
const NARROWEST_CHART_PIXELS = 380;
const PIXELS_BETWEEN_CHARTS = 16;
// These come after the totals, which they would push off the screen.
const LAST_COLUMNS = ["labels", "profiler", "contexts", "samples", "coarse", "process", "source"];

const cutTo = (length, text) => ([...text].length > length ? `${[...text].slice(0, length - 1).join("")}…` : text);

// A commit is known by its first digits.
const shortValue = (value) => (/^[0-9a-f]{20,}$/.test(value) ? value.slice(0, 8) : value);

// The first tick replaces the default, and so does that of a run that cannot be added to the others.
// A run is on one side only.
function tickRun(key, run, isTicked, runs) {
  const idsIn = (side, wanted = runs) => wanted.map(({ run_id }) => run_id).filter(idTest(side)).filter((id) => id !== run.run_id);
  const replacesDefault = key === "runs" && isDefaultSelection();
  const others = replacesDefault ? [] : idsIn(key, isTicked ? runs.filter(({ kind }) => kind === run.kind) : runs);
  const changes = { [key]: idRanges(isTicked || replacesDefault ? [...others, run.run_id] : others), ...ON_OTHER_RUNS };
  if (key === "runs") changes.default = "";
  const otherKey = key === "runs" ? "baseline" : "runs";
  if (isTicked && idTest(otherKey)(run.run_id)) changes[otherKey] = idRanges(idsIn(otherKey));
  state.go(changes);
}

// The values of the labels in which the runs differ, which say more than a number. If they do not
// all fit, only the label with the most values is shown. A point's tooltip has the others.
function captions(labelSets) {
  const valueCount = (key) => new Set(labelSets.map((labels) => labels[key])).size;
  const keys = [...new Set(labelSets.flatMap(Object.keys))].filter((key) => valueCount(key) > 1);
  const caption = (labels, shownKeys) =>
    shownKeys.filter((key) => Object.hasOwn(labels, key)).map((key) => (key === "running" ? key : shortValue(labels[key]))).join(" ");
  const allFit = labelSets.every((labels) => caption(labels, keys).length <= LONGEST_CAPTION);
  const shownKeys = allFit ? keys : keys.toSorted((a, b) => valueCount(b) - valueCount(a)).slice(0, 1);
  return labelSets.map((labels) => cutTo(LONGEST_CAPTION, caption(labels, shownKeys)));
}

function trendChart(program, labels, width) {
  const { measure } = program;
  const points = program.points.filter((point) => point.amount !== null);
  const captionOf = captions(points.map(({ run_id }) => labels[run_id]));
  const bottom = captionOf.some(Boolean) ? 84 : 24;
  const highest = points.reduce((most, point) => Math.max(most, point.amount), 0);
  const chart = new Chart({ label: `${measure} per run`, highest, measure, width, height: 120 + bottom, bottom });
  const x = (index) => chart.x(points.length > 1 ? index / (points.length - 1) : 0.5);
  const labelEvery = Math.ceil((points.length * PIXELS_PER_RUN_LABEL) / (chart.x(1) - chart.x(0)));
  const [isShown, isBaseline] = [idTest("runs"), idTest("baseline")];
  chart.add("polyline", { points: points.map((point, index) => `${x(index)},${chart.y(point.amount)}`).join(" ") });
  points.forEach((point, index) => {
    const id = point.run_id;
    if (point.new_level !== null) chart.add("line", { class: "level", x1: x(index), x2: x(index), y1: 0, y2: chart.floor });
    const pick = ({ shiftKey }) => {
      const ids = idRanges(point.runs > 1 ? program.recordings.find((ids) => ids.includes(id)) : [id]);
      state.go({ ...(shiftKey ? { baseline: ids } : { runs: ids, default: "" }), ...ON_OTHER_RUNS });
    };
    const lines = [`Run ${id}, ${point.time}: ${amount(point.amount, measure)}`, ...Object.entries(labels[id]).map((label) => label.join("="))];
    const role = isShown(id) ? "new" : isBaseline(id) && "old";
    chart.add("circle", { cx: x(index), cy: chart.y(point.amount), r: labelEvery > 4 ? 3 : 5, class: role, onclick: !isReport && pick }, element("title", {}, lines.join("\n")));
    if (index % labelEvery !== 0) return;
    chart.add("text", { x: x(index), y: chart.floor + 16, "text-anchor": "middle" }, id);
    chart.add("text", { transform: `translate(${x(index)} ${chart.floor + 30}) rotate(-30)`, "text-anchor": "end" }, captionOf[index]);
  });
  const levels = points.filter((point) => point.new_level !== null).map((point) => `${amount(point.new_level, measure)} from run ${point.run_id}`);
  return [chart.svg, levels.length > 0 && note(`The level changed to ${levels.join(", and to ")}.`)];
}

// The changes of state that show a program's latest recording.
function showingLatestOf({ latest, kind, measure }) {
  const runs = idRanges(latest);
  const keptMeasure = measure === state.get("measure") ? measure : "";
  return { view: kind === "counter" ? "top" : "flame", runs, default: runs, baseline: "", measure: keptMeasure, tag: "", zoom: "", "inverted-zoom": "", ...ON_OTHER_RUNS };
}

function programCard(program, labels, width, isOneOfSeveral) {
  const { kind, profiler, measure, points, recordings, noTrend } = program;
  const runIds = recordings.flat();
  if (measure) units.set(measure, program.unit);
  const name = `${program.program ?? "Unnamed program"}: ${measure ?? KIND_NAMES[kind]}`;
  const last = points.at(-1)?.amount ?? null;
  const about = [
    `${KIND_NAMES[kind]}${profiler ? ` by ${profiler}` : ""}`,
    counted(runIds.length, "run"),
    last !== null && `last ${amount(last, measure)}`,
    program.isRunning && "still running",
    kind === "sample" && !isReport && state.get("tag") && `with ${state.get("tag")}`,
  ];
  const narrowing = () => alsoRequiring(["program", program.program], ["kind", kind], ...(profiler ? [["profiler", profiler]] : []));
  return element(
    "section",
    { class: "program", style: `width:${width}px` },
    element("h2", {}, isReport ? name : link(() => showingLatestOf(program), { title: "Show its latest recording" }, name)),
    note(sentence(about.filter(Boolean).join(", ")), " ", !isReport && isOneOfSeveral && link(narrowing, { class: "only" }, "Only these")),
    points.length > 0 && trendChart(program, labels, width),
    [...program.warnings, noTrend].filter(Boolean).map(problem),
  );
}

function programCards({ programs, labels }) {
  const room = document.querySelector("main").clientWidth + PIXELS_BETWEEN_CHARTS;
  const perRow = Math.max(1, Math.min(programs.length, Math.floor(room / (NARROWEST_CHART_PIXELS + PIXELS_BETWEEN_CHARTS))));
  const width = Math.floor(room / perRow) - PIXELS_BETWEEN_CHARTS;
  const cards = programs.map((program) => programCard(program, labels, width, programs.length > 1));
  return element("div", { id: "programs", style: `column-gap:${PIXELS_BETWEEN_CHARTS}px` }, cards);
}

function runsTable({ runs, labels }) {
  const used = (_, index) => runs.rows.some((row) => row[index] !== null);
  const columns = libraryColumns(runs, true).filter(used).filter(({ title }) => !["build_id", "unit"].includes(title));
  columns.sort((a, b) => LAST_COLUMNS.indexOf(a.title) - LAST_COLUMNS.indexOf(b.title));
  const column = (name) => columns.find(({ title }) => title === name) ?? {};
  const filterLink = (key, value, text) => {
    const title = `${key}=${value}`;
    return isReport ? element("span", { title }, text) : link(() => alsoRequiring([key, value]), { title }, text);
  };
  const labelLink = ([key, value]) => [filterLink(key, value, cutTo(LONGEST_LABEL, `${key}=${shortValue(value)}`)), " "];
  const [total, program] = [column("total"), column("program")];
  total.show = (row) => total.value(row) !== null && inUnit(total.value(row), row[runs.columns.indexOf("unit")]);
  program.show = (row) => program.value(row) && filterLink("program", program.value(row), program.value(row));
  column("labels").show = ([id]) => Object.entries(labels[id]).flatMap(labelLink);
  for (const each of columns) each.wraps = false;

  const all = records(runs);
  const checkbox = (key, title) => {
    const isTicked = idTest(key);
    const show = ([id]) => {
      const onchange = ({ target }) => tickRun(key, all.find(({ run_id }) => run_id === id), target.checked, all);
      return element("input", { id: `${key}-${id}`, type: "checkbox", checked: isTicked(id), "aria-label": `${title} run ${id}`, onchange });
    };
    return { title, value: ([id]) => String(!isTicked(id)), show };
  };
  const boxes = isReport ? [] : [checkbox("runs", "show"), checkbox("baseline", "against")];
  return table("runs", [...boxes, ...columns], runs.rows.toReversed());
}

async function historyView() {
  const followed = isReport ? "" : pickedName();
  const tag = !isReport && pickedTag();
  const filter = !isReport && controls(field("filter", "Filter", { placeholder: "such as branch=main,last:50", size: 32 }, onOtherFilters));
  let answer;
  try {
    answer = await askOnce("history", { ...filters(), measure: state.get("measure"), function: followed, tags: tag ? [tag] : [] });
  } catch (error) {
    return { content: [filter, error.message !== selection.error?.message && problem(error)] };
  }
  if (answer.programs.length === 0) return { content: [filter, note("The warehouse has no runs yet. Add some with `memprof-db record` or `ingest`.")] };
  const advice = [
    followed && `The trends follow ${shortName(followed)}, with all that it calls.`,
    !isReport && "A click on a heading shows the latest recording. A click on a point selects its runs, and with Shift compares with them.",
  ];
  return { content: [filter, programCards(answer), note(advice.filter(Boolean).join(" ")), runsTable(answer)] };
}
