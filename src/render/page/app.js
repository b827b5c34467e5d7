// Brings the header and the view up to date whenever the state changes.

// A view resolves to its `content`, and may have something to `start` once that is in the page.
// The content is a pattern for `update`, unless the view `ownsElements`.
const VIEWS = {
  history: { title: "History", load: historyView, worksWithoutRuns: true, ignoresMeasure: true },
  flame: { title: "Flame graph", load: flameView, ownsElements: true },
  top: { title: "Top", load: topView },
  calls: { title: "Callers and callees", load: callsView, needsStacks: true },
  source: { title: "Source", load: sourceView, needsStacks: true },
  heap: { title: "Heap over time", load: heapView, ignoresMeasure: true },
  ...(!isReport && {
    hints: { title: "Hints", load: hintsView, ignoresMeasure: true },
    sql: { title: "SQL", load: sqlView, worksWithoutRuns: true, ignoresMeasure: true },
  }),
};

const viewName = () => (Object.hasOwn(VIEWS, state.get("view")) ? state.get("view") : isReport ? "flame" : "history");
const currentView = () => VIEWS[viewName()];

const tryAgain = () => controls(button("Try again", render, { id: "again" }));

function failedView(view, error) {
  const measure = state.get("measure");
  if (!measure || view.ignoresMeasure || (selection.measures?.includes(measure) ?? true)) return { content: [problem(error), tryAgain()] };
  const lacking = problem({ message: `these runs did not record “${measure}”`, hint: "choose another in the menu “Measure”" });
  return { content: [lacking, note(link({ measure: "" }, { id: "usual-measure" }, "Show their usual measure"))] };
}

async function loadView(view) {
  // The header says what is wrong with a selection.
  if (selection.error && !view.worksWithoutRuns) return { content: [tryAgain()] };
  try {
    if (view.needsStacks && (await loadProfile()).kind === "counter") {
      return { content: [note("Counter runs have a count for each function, and no calls or lines. ", link({ view: "top" }, {}, "Top"), " lists the counts.")] };
    }
    return await view.load();
  } catch (error) {
    return failedView(view, error);
  }
}

// A profile that is loaded must follow the tag. History needs that of samples, to offer their tags.
function headerNeedsProfile() {
  const offersTags = viewName() === "history" && selection.runs?.kinds.includes("sample");
  return isReport || offersTags || Boolean(loadedProfile());
}

let shownView = null;

function showView(view, { content, start }) {
  const main = document.querySelector("main");
  const focused = document.activeElement;
  if (view !== shownView) {
    main.replaceChildren();
    // The next visit shows the runs that were stored meanwhile.
    if (shownView === VIEWS.history) forgetAnswer("history");
  }
  shownView = view;
  if (view.ownsElements) setChildren(main, content.filter(Boolean));
  else update(main, content);
  const started = start?.();
  if (!focused.isConnected) byId(focused.id)?.focus({ preventScroll: true });
  return started;
}

let renderings = 0;

async function render() {
  const rendering = ++renderings;
  // Waits for a step and for the end of any click. False if the state has changed meanwhile.
  const isCurrentAfter = async (step) => {
    await step;
    await endOfClick;
    return rendering === renderings;
  };
  const main = document.querySelector("main");
  main.ariaBusy = "true";
  cancelRequests();
  // Lets a key or a click that caused the change move the focus first.
  if (!(await isCurrentAfter(new Promise((resolve) => setTimeout(resolve))))) return;
  showTabs();
  if (!(await isCurrentAfter(resolveSelection()))) return;
  showHeader();

  const view = currentView();
  const loading = loadView(view);
  if (!(await isCurrentAfter(loading))) return;
  const started = showView(view, await loading);
  showHeader();
  if (!(await isCurrentAfter(started))) return;
  // A view that needs the profile has said why it cannot be had.
  if (headerNeedsProfile() && !(await isCurrentAfter(loadProfile().catch(() => {})))) return;
  showHeader();
  main.ariaBusy = "false";
}

addEventListener("hashchange", render);
byId("selection").onsubmit = (event) => event.preventDefault();
// A keyboard that slides in changes only the height.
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
showHeader();
render();
