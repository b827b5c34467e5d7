// The hints that clang would take from the shown runs, as `hints` lists them.

function callerList([nearest, ...others]) {
  if (others.length === 0) return nearest;
  return element("details", {}, element("summary", {}, `${nearest} and ${others.length} more`), others.map((caller) => element("p", {}, caller)));
}

async function hintsView() {
  if (!selection.runs.kinds.includes("heap")) return { content: [note(`Hints come from heap runs, and not from ${describeSide(selection.runs)}. Choose a heap run in `, link({ view: "history" }, {}, "History"), ".")] };
  // It only gives the functions their short names and their links.
  const profile = await loadProfile().catch(() => ({ byName: new Map() }));
  const number = (key) => (state.get(key) === "" ? undefined : Number(state.get(key)));
  // An empty field shows the threshold that was used in its place.
  const thresholds = (rules) => controls(
    field("cold-lifetime", "Cold from a lifetime of, in s", { type: "number", min: 0, placeholder: rules?.cold_lifetime ?? "", style: "width:6rem" }),
    field("cold-density", "and below a density of", { type: "number", min: 0, step: "any", placeholder: rules ? Number(rules.cold_density.toPrecision(6)) : "", style: "width:6rem" }),
  );
  const lifetime = number("cold-lifetime") ?? 0;
  if (!Number.isInteger(lifetime) || lifetime < 0 || lifetime >= 2 ** 32) return { content: [thresholds(), problem({ message: "the lifetime must be a whole number of seconds, from 0 to 4 billion" })] };
  const density = Math.fround(number("cold-density") ?? 0);
  if (!Number.isFinite(density) || density < 0) return { content: [thresholds(), problem({ message: "the density must be a number from 0 to 1e38" })] };
  let hinted;
  try {
    hinted = await askOnce("hints", { runs: shownRuns().runs, cold_lifetime: number("cold-lifetime"), cold_density: number("cold-density") });
  } catch (error) {
    return { content: [thresholds(), problem(error)] };
  }

  const nameColumn = (title, value) => {
    const show = (hint) => (profile.byName.has(value(hint)) ? functionLink(profile, profile.byName.get(value(hint))) : value(hint));
    return { title, value, show };
  };
  const numberColumn = (key, measure) => ({ title: key.replace("_", " "), value: (hint) => hint[key], show: (hint) => hint[key] !== null && amount(hint[key], measure) });
  const shortCaller = (caller) => caller.replace(/^.*(?=:\d+:\d+$)/, (name) => profile.byName.get(name)?.short ?? name);
  const columns = [
    nameColumn("call in", (hint) => hint.function),
    { title: "offset", value: (hint) => `${hint.line_offset}:${hint.column_number}` },
    nameColumn("owner", (hint) => hint.owner),
    { title: "hint", value: (hint) => hint.hint },
    numberColumn("contexts"),
    numberColumn("bytes", "bytes"),
    numberColumn("cold_bytes", "bytes"),
    { title: "when called from", value: (hint) => hint.callers, show: ({ callers }) => callers && callerList(callers.split(" < ").map(shortCaller)) },
  ];
  const [cold, ambiguous, unhintable] = [hinted.hinted_bytes, hinted.ambiguous_bytes, hinted.unhintable_bytes].map((bytes) => amount(bytes, "bytes"));
  const isCut = hinted.rows > hinted.table.rows.length;
  return {
    content: [
      thresholds(hinted.rules),
      element("p", { id: "cold" }, `Cold bytes: ${cold} hinted, ${ambiguous} lost to ambiguity, ${unhintable} that cannot be hinted.`),
      state.get("baseline") && note(`These are the hints of ${describeSide(selection.runs)}. Hints are not compared.`),
      ...hinted.selected.warnings.map(problem),
      table("hints", columns, records(hinted.table)),
      isCut && note(`These are the largest of ${amount(hinted.rows)}; \`memprof-db hints -n 0\` lists all.`),
    ],
  };
}
