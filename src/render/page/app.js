// The frame around the views, which is drawn again whenever the state changes.

// A view resolves to its `content`, and may have something to `start` once that is in the page.
const VIEWS = {
  history: { title: "History", load: historyView },
  flame: { title: "Flame graph", load: flameView },
  top: { title: "Top", load: topView },
  calls: { title: "Callers and callees", load: callsView },
  source: { title: "Source", load: sourceView },
  heap: { title: "Heap over time", load: heapView },
  ...(!isReport && { hints: { title: "Hints", load: hintsView }, sql: { title: "SQL", load: sqlView } }),
};

const viewName = () => (Object.hasOwn(VIEWS, state.get("view")) ? state.get("view") : isReport ? "flame" : "history");

// A selector that is wrong has no measures, and the view says why.
const loadMeasures = () => askOnce("measures", { runs: shownRuns().runs }).catch(() => {});

function showSelection() {
  const names = [...(lastAnswers.get("measures")?.answer ?? []), state.get("measure")].filter(Boolean);
  const measures = { "": "usual", ...Object.fromEntries(names.map((name) => [name, name])) };
  const title = "Selectors such as 7, 3..9 or branch=main,latest, joined by “or”";
  byId("selection").replaceChildren(
    field("runs", "Runs", { placeholder: "latest", size: 14, title }, ON_OTHER_RUNS),
    field("baseline", "against", { placeholder: "none", size: 14, title }, ON_OTHER_RUNS),
    choice("measure", "Measure", measures, ON_OTHER_RUNS),
  );
  byId("selection").hidden = false;
}

// The picked tag is always offered, so that it can be seen and cleared.
function showTags(profile) {
  const valuesOf = (key) => [...new Set(profile.tagSets.map((tags) => tagValue(tags, key)))].sort();
  const known = profile?.tagKeys().flatMap((key) => valuesOf(key).map((value) => `${key}=${value}`)) ?? [];
  const tags = [...known, state.get("tag")].filter(Boolean);
  const options = { "": "any", ...Object.fromEntries(tags.map((tag) => [tag, tag])) };
  byId("tags").replaceChildren(...(tags.length > 0 ? [choice("tag", "Tag", options, ON_OTHER_RUNS)] : []));
}

// The headline figures are there once a view has needed the profile.
function showFacts() {
  const loaded = lastAnswers.get("profile");
  const profile = loaded?.key === JSON.stringify(shownRuns()) ? loaded.answer : null;
  byId("facts").replaceChildren();
  byId("subject").replaceChildren();
  document.title = byId("title").textContent = profile ? `${profile.programs.join(", ") || "Profile"}: ${profile.measure}` : "memprof-db";
  showTags(profile);
  if (!profile) return;
  const { measure, isDifferential, caveat } = profile;
  const [before, after] = profile.amounts(profile.total);
  const totals = isDifferential
    ? [["Old", amount(before, measure)], ["New", amount(after, measure)], ["Change", change(after - before, measure)]]
    : [["Total", amount(after, measure)]];
  byId("facts").append(...[...totals, ...profile.facts].map(([caption, value]) => element("div", {}, element("dt", {}, caption), element("dd", {}, value))));
  const remarks = [profile.subject, isDifferential && "each side is a mean per recording", caveat].filter(Boolean);
  byId("subject").append(remarks.map(sentence).join(" "), ...profile.warnings.map(problem));
}

function showFrame() {
  const prefersDark = matchMedia("(prefers-color-scheme: dark)").matches;
  const theme = (document.documentElement.dataset.theme = state.get("theme") || (prefersDark ? "dark" : "light"));
  byId("theme").onclick = () => state.go({ theme: theme === "dark" ? "light" : "dark" });
  if (!isReport) showSelection();
  const tab = ([view, { title }]) => link({ view }, { id: `view-${view}`, "aria-current": view === viewName() && "page" }, title);
  byId("views").replaceChildren(...Object.entries(VIEWS).map(tab));
  const unpick = link({ function: "", file: "" }, { id: "unpick" }, "clear");
  byId("picked").replaceChildren(...(state.get("function") ? ["Picked: ", element("strong", { title: state.get("function") }, shortName(state.get("function"))), " ", unpick] : []));
  showFacts();
}

let renderings = 0;

async function render() {
  const rendering = ++renderings;
  const main = document.querySelector("main");
  main.ariaBusy = "true";
  cancelRequests();
  // Lets a key or a click that caused the change move the focus first.
  await new Promise((resolve) => setTimeout(resolve));
  if (rendering !== renderings) return;
  const failed = (error) => ({ content: [problem(error), controls(button("Try again", render, { id: "again" }))] });
  const { content, start, fallbackFocus } = await VIEWS[viewName()].load().catch(failed);
  if (rendering !== renderings) return;
  // A profile that is loaded must follow the tag, also in a view that does not need it.
  if (isReport || lastAnswers.get("profile")?.key === JSON.stringify(shownRuns())) await loadProfile();
  if (!isReport) await loadMeasures();
  if (rendering !== renderings) return;

  const focused = document.activeElement;
  const scrolls = [...main.querySelectorAll("[id^=scroll-]")].map(({ id, scrollTop }) => [id, scrollTop]);
  showFrame();
  main.replaceChildren(...content.filter(Boolean));
  for (const [id, top] of scrolls) byId(id)?.scrollTo(0, top);
  const started = start?.();
  if (!focused.isConnected) (byId(focused.id) ?? byId(fallbackFocus))?.focus({ preventScroll: true });
  await started;
  if (rendering === renderings) main.ariaBusy = "false";
}

addEventListener("hashchange", render);
byId("selection").onsubmit = (event) => event.preventDefault();
// A keyboard that slides in changes only the height, and must not cost what is being typed.
let drawnWidth = innerWidth;
addEventListener("resize", () => {
  if (innerWidth !== drawnWidth && ["history", "flame", "heap"].includes(viewName()) && pendingRequests.size === 0) render();
  drawnWidth = innerWidth;
});
document.onkeydown = (event) => {
  if (event.key !== "/" || event.target.matches("input, textarea") || !byId("search")) return;
  event.preventDefault();
  byId("search").focus();
};
showFrame();
render();
