// What costs the most, as `top` and `diff` list it.

const GROUPINGS = { "": "owner", function: "leaf function", inclusive: "function, with all that it calls", file: "file", module: "module" };
const UNKNOWN = "[unknown]";

// Adds up the sums of frames under the key that each frame has.
function regroup(profile, sumsByFrame, keyOf) {
  const groups = new Map();
  for (const [frame, sums] of sumsByFrame) addSums(groups, keyOf(profile.frames[frame]), ...sums);
  return groups;
}

// Numbers the lines of the frames that pass a test. `groupOf` has the number of each frame, or -1.
function linesOf(profile, isWanted, keyOf) {
  const numbers = new Map();
  const frames = [];
  const groupOf = Int32Array.from(profile.frames, (frame) => {
    if (!frame.file || !isWanted(frame)) return -1;
    if (!numbers.has(keyOf(frame))) numbers.set(keyOf(frame), frames.push(frame) - 1);
    return numbers.get(keyOf(frame));
  });
  return { frames, groupOf };
}

// For each function, a frame on its heaviest line. A known line comes before one that is not.
function heaviestLines(profile, by) {
  const { frames, groupOf } = linesOf(profile, () => true, ({ func, line }) => `${func.index}:${line}`);
  let sums = new Map();
  if (by === "inclusive") sums = profile.inclusiveSums(frames.length, groupOf);
  else for (const [frame, ofFrame] of by ? profile.asLeaf : profile.asOwner) addSums(sums, groupOf[frame], ...ofFrame);
  const lines = [...sums].filter(([group]) => group >= 0).map(([group, [before, after]]) => ({ ...frames[group], weight: before + after }));
  lines.sort((a, b) => (a.line > 0) - (b.line > 0) || a.weight - b.weight || b.line - a.line);
  return new Map(lines.map((line) => [line.func, line]));
}

function functionRanking(profile, by) {
  const inclusive = [...profile.inclusive].map(([index, sums]) => [profile.functions[index], sums]).filter(([func]) => !func.isStartUp);
  const sums = by === "inclusive" ? inclusive : [...regroup(profile, by ? profile.asLeaf : profile.asOwner, (frame) => frame?.func)];
  const lines = heaviestLines(profile, by);
  const place = ({ func }) => lines.has(func) && placeText(lines.get(func));
  const show = (row) => place(row) && placeLink(lines.get(row.func));
  return {
    rows: sums.filter(([func]) => func).map(([func, sums]) => ({ func, sums, names: [func.name, func.short] })),
    columns: [functionColumn(profile, "function"), ...amountColumns(profile), { title: "heaviest line", value: (row) => place(row) || null, show }],
  };
}

function placeRanking(profile, by) {
  // Time in a library is its own, but what it allocates is its caller's.
  const charged = by === "module" && profile.kind === "sample" ? profile.asLeaf : profile.asOwner;
  const sums = regroup(profile, charged, (frame) => (by === "file" ? frame?.file : frame?.func.module) ?? UNKNOWN);
  const show = ({ names: [name] }) => (by === "file" && name !== UNKNOWN ? link({ view: "source", file: name, line: "" }, {}, name) : name);
  return {
    rows: [...sums].map(([name, sums]) => ({ sums, names: [name] })),
    columns: [{ title: by, value: ({ names }) => names[0], show }, ...amountColumns(profile)],
  };
}

function tagRanking(profile, by) {
  const key = by.slice("tag:".length);
  const sums = new Map();
  for (const [tags, ofTags] of profile.byTags) addSums(sums, tagValue(tags, key), ...ofTags);
  const show = ({ names: [value] }) => link({ tag: `${key}=${value}`, by: "", search: "" }, {}, value);
  return {
    rows: [...sums].map(([value, sums]) => ({ sums, names: [value] })),
    columns: [{ title: key, value: ({ names }) => names[0], show }, ...amountColumns(profile)],
  };
}

async function topView() {
  const profile = await loadProfile();
  const groupings = { ...GROUPINGS, ...Object.fromEntries(profile.tagKeys().map((key) => [`tag:${key}`, `tag ${key}`])) };
  const by = Object.hasOwn(groupings, state.get("by")) ? state.get("by") : "";
  const rank = by.startsWith("tag:") ? tagRanking : ["file", "module"].includes(by) ? placeRanking : functionRanking;
  profile.rankings ??= new Map();
  if (!profile.rankings.has(by)) profile.rankings.set(by, rank(profile, by));
  const { rows, columns } = profile.rankings.get(by);
  const list = () => {
    const isMatch = searchTest() ?? (() => true);
    return table("top", columns, heaviestFirst(profile, rows.filter(({ names }) => names.some(isMatch))));
  };
  const search = searchBox(() => update(byId("ranking"), list()));
  return { content: [controls(search, choice("by", "By", groupings)), element("section", { id: "ranking", class: "pane" }, list())] };
}
