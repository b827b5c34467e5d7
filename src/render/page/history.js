// The runs, with their labels and their trend. In the explorer, this is where one picks them.

const PIXELS_PER_RUN_LABEL = 44;
const LONGEST_RUN_LABEL = 14;
// The zoom is kept for other runs, but not which children it had passed over.
const ON_OTHER_RUNS = { skip: "" };

// The ids of the runs that the keys `runs` and `baseline` select, as the server last gave them.
let pickedIds = { runs: [], baseline: [] };

const idsIn = (key) => pickedIds[key];

function pickRun(key, id, isPicked) {
  const ids = idsIn(key).filter((other) => other !== id).concat(isPicked ? [id] : []);
  state.go({ [key]: ids.sort((a, b) => a - b).join(OR), ...ON_OTHER_RUNS });
}

// Labels come as `KEY=VALUE,KEY=VALUE`, where a value may hold commas too.
const labelsOf = (run) => run.labels?.split(/,(?=[^,=]+=)/) ?? [];

// The values of the labels in which the runs differ, which say more than a number.
function captions(runs) {
  const isShared = (label) => runs.every((run) => labelsOf(run).includes(label));
  const shared = new Set(labelsOf(runs[0] ?? {}).filter(isShared));
  const caption = (run) => labelsOf(run).filter((label) => !shared.has(label)).map((label) => label.slice(label.indexOf("=") + 1)).join(" ");
  return new Map(runs.map((run) => [run.run_id, caption(run)]));
}

function trendChart(points, runs, measure) {
  const runOf = new Map(runs.map((run) => [run.run_id, run]));
  const captionOf = captions(points.map(({ run_id }) => runOf.get(run_id) ?? {}));
  const bottom = [...captionOf.values()].some(Boolean) ? 76 : 24;
  const highest = points.reduce((most, point) => Math.max(most, point.amount), 0);
  const chart = new Chart({ label: `${measure} per run`, highest, measure, height: 170 + bottom, bottom });
  const x = (index) => chart.x(points.length > 1 ? index / (points.length - 1) : 0.5);
  const labelEvery = Math.ceil((points.length * PIXELS_PER_RUN_LABEL) / (chart.x(1) - chart.x(0)));
  chart.add("polyline", { points: points.map((point, index) => `${x(index)},${chart.y(point.amount)}`).join(" ") });
  points.forEach((point, index) => {
    const id = point.run_id;
    if (point.new_level !== null) chart.add("line", { class: "level", x1: x(index), x2: x(index), y1: 0, y2: chart.floor });
    const role = idsIn("runs").includes(id) ? "new" : idsIn("baseline").includes(id) && "old";
    const onclick = !isReport && ((event) => state.go({ [event.shiftKey ? "baseline" : "runs"]: String(id), ...ON_OTHER_RUNS }));
    const title = element("title", {}, `Run ${id}, ${point.time}: ${amount(point.amount, measure)}\n${labelsOf(runOf.get(id) ?? {}).join("\n")}`);
    chart.add("circle", { cx: x(index), cy: chart.y(point.amount), r: labelEvery > 4 ? 3 : 5, class: role, onclick }, title);
    if (index % labelEvery !== 0) return;
    chart.add("text", { x: x(index), y: chart.floor + 16, "text-anchor": "middle" }, id);
    const transform = `translate(${x(index)} ${chart.floor + 30}) rotate(-30)`;
    chart.add("text", { transform, "text-anchor": "end" }, [...captionOf.get(id) ?? ""].slice(0, LONGEST_RUN_LABEL).join(""));
  });
  const levels = points.filter((point) => point.new_level !== null).map((point) => `${amount(point.new_level, measure)} from run ${point.run_id}`);
  const picking = !isReport && " A click on a point shows that run, and with Shift compares with it.";
  return [chart.svg, note(levels.length ? `The level changed to ${levels.join(", and to ")}.` : points.length > 2 && "No lasting change of level stands out.", picking)];
}

function runsTable(runs) {
  const used = (_, index) => runs.rows.some((row) => row[index] !== null);
  const columns = libraryColumns(runs, true).filter(used).filter(({ title }) => !["build_id", "unit"].includes(title));
  const total = columns.find(({ title }) => title === "total");
  if (total) total.show = (row) => total.value(row) !== null && inUnit(total.value(row), row[runs.columns.indexOf("unit")]);
  const checkbox = (key, title) => {
    const picked = idsIn(key);
    const show = ([id]) => {
      const onchange = ({ target }) => pickRun(key, id, target.checked);
      return element("input", { id: `${key}-${id}`, type: "checkbox", checked: picked.includes(id), "aria-label": `${title} run ${id}`, onchange });
    };
    return { title, value: ([id]) => String(!picked.includes(id)), show };
  };
  const labels = columns.find(({ title }) => title === "labels");
  if (labels && !isReport) {
    const filterBy = (label) => [link({ filter: label.replaceAll(",", "\\,") }, {}, label), " "];
    labels.show = (row) => labelsOf({ labels: labels.value(row) }).flatMap(filterBy);
  }
  const boxes = isReport ? [] : [checkbox("runs", "show"), checkbox("baseline", "against")];
  return table("runs", [...boxes, ...columns], runs.rows.toReversed());
}

async function historyView() {
  const followed = isReport ? "" : pickedName();
  const tag = !isReport && pickedTag();
  const filter = !isReport && controls(field("filter", "Filter", { placeholder: "such as branch=main,last:50", size: 32 }));
  try {
    const question = { ...shownRuns(), filter: selectors(state.get("filter")), function: followed, tags: tag ? [tag] : [] };
    const { runs, points, measure, unit, noTrend, picked } = await ask("history", question);
    units.set(measure, unit);
    pickedIds = picked ?? pickedIds;
    if (runs.rows.length === 0) return { content: [filter, note("The warehouse has no runs yet. Add some with `memprof-db record` or `ingest`.")] };
    const heading = element("h2", {}, `${followed ? `${shortName(followed)}, with all that it calls` : "Total"}: ${measure} per run${tag ? `, with ${state.get("tag")}` : ""}`);
    const trend = noTrend ? [problem(noTrend)] : [heading, ...trendChart(points, records(runs), measure)];
    return { content: [filter, ...trend, runsTable(runs)] };
  } catch (error) {
    return { content: [filter, problem(error)] };
  }
}
