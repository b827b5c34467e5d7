// What stands above every view: the selection, the headline figures and the tabs.

// The profile of the shown runs, if a view has needed it.
const loadedProfile = () => knownAnswer("profile", shownRuns());

// The picked tag is always offered, so that it can be seen and cleared.
function tagChoice(profile) {
  const valuesOf = (key) => [...new Set(profile.tagSets.map((tags) => tagValue(tags, key)))].sort();
  const known = profile?.tagKeys().flatMap((key) => valuesOf(key).map((value) => `${key}=${value}`)) ?? [];
  const tags = [...known, state.get("tag")].filter(Boolean);
  const options = { "": "any", ...Object.fromEntries(tags.map((tag) => [tag, tag])) };
  return tags.length > 0 && choice("tag", "Tag", options, () => ON_OTHER_RUNS);
}

function facts({ measure, isDifferential, ...profile }, [before, after]) {
  const totals = isDifferential
    ? [["Old", amount(before, measure)], ["New", amount(after, measure)], ["Change", change(after - before, measure)]]
    : [["Total", amount(after, measure)]];
  return [...totals, ...profile.facts].map(([caption, value]) => element("div", {}, element("dt", {}, caption), element("dd", {}, value)));
}

// Says which runs are shown, and what the server has to say about them.
function subject(profile) {
  if (selection.error) return [problem(selection.error)];
  const sides = [selection.runs, selection.baseline].filter((side) => side?.ids.length > 0);
  const shown = isReport ? profile?.subject : sides.map(describeSide).join(" against ");
  const remarks = [shown, ...(profile?.remarks ?? []), profile?.isDifferential && "each side is a mean per recording", profile?.caveat].filter(Boolean);
  const warnings = [...sides, profile].flatMap((it) => it?.warnings ?? []);
  const distinct = new Map(warnings.map((warning) => [warning.message, warning]));
  return [remarks.map(sentence).join(" "), ...[...distinct.values()].map(problem)];
}

function showTheme() {
  const prefersDark = matchMedia("(prefers-color-scheme: dark)").matches;
  const theme = (document.documentElement.dataset.theme = state.get("theme") || (prefersDark ? "dark" : "light"));
  byId("theme").onclick = () => state.go({ theme: theme === "dark" ? "light" : "dark" });
}

function showTabs() {
  const tab = ([view, { title }]) => link({ view }, { id: `view-${view}`, "aria-current": view === viewName() && "page" }, title);
  update(byId("views"), Object.entries(VIEWS).map(tab));
}

function showHeader() {
  const profile = selection.error ? undefined : loadedProfile();
  const programs = (profile ?? selection.runs)?.programs.join(", ");
  document.title = byId("title").textContent = profile ? `${programs || "Profile"}: ${profile.measure}` : programs || "memprof-db";
  showTheme();
  showTabs();
  byId("selection").hidden = isReport;
  if (!isReport) update(byId("selection"), selectionControls());
  update(byId("tags"), tagChoice(profile));
  update(byId("filters"), filterChips());
  update(byId("facts"), profile && facts(profile, profile.amounts(profile.total)));
  update(byId("subject"), subject(profile));
  const picked = state.get("function");
  const unpick = link(picking(""), { id: "unpick" }, "clear");
  update(byId("picked"), picked && ["Picked: ", element("strong", { title: picked }, shortName(picked)), " ", unpick]);
}
