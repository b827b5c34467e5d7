// The callers and callees of the picked function.

// What a view about one function shows while there is none.
function nothingPicked() {
  const lacking = state.get("function") && `These runs have no cost in ${state.get("function")}. `;
  return { content: [note(lacking, "Pick a function in ", link({ view: "flame" }, {}, "the flame graph"), " or in ", link({ view: "top" }, {}, "a table"), ".")] };
}

function functionHeading(profile, func) {
  const [before, after] = profile.amounts(profile.inclusive.get(func.index) ?? [0, 0]);
  const amounts = (profile.isDifferential ? [before, after] : [after]).map((value) => amount(value, profile.measure));
  return [element("h2", {}, `${func.short}: ${amounts.join(" to ")} with all that it calls`), func.name !== func.short && note(func.name)];
}

async function callsView() {
  const profile = await loadProfile();
  const func = profile.pickedFunction();
  if (!func) return nothingPicked();
  const lists = profile.neighbours(func).map((neighbours, index) => {
    const role = ["caller", "callee"][index];
    const rows = [...neighbours].map(([other, sums]) => ({ func: profile.functions[other], sums }));
    return pane(element("h2", {}, ["Callers", "Callees"][index]), table(role, [functionColumn(profile, role), ...amountColumns(profile)], heaviestFirst(profile, rows)));
  });
  return { content: [...functionHeading(profile, func), panes(lists)] };
}
