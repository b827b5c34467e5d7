// The source of the picked function or file, with what each line costs, as `annotate` prints it.

const CONTEXT_LINES = 10;

const placeText = ({ file, line }) => (line ? `${file}:${line}` : file);

// A link to a frame's line, as `file:line`.
function placeLink(frame) {
  const place = placeText(frame);
  return link({ view: "source", ...picking(frame.func.name), line: frame.line ? place : "" }, {}, place);
}

// The line of this text that the address names, as `line=FILE:NUMBER` or `line=NUMBER`, or else 0.
function linkedLine({ file, source }) {
  const [, path, number] = state.get("line").match(/^(?:(.*):)?(\d+)$/s) ?? [];
  return number && [undefined, file, source].includes(path) ? Number(number) : 0;
}

async function sourceOf(file) {
  if (!isReport) return ask("source", { ...shownRuns(), file });
  const warning = { message: `this report does not hold ${file}`, hint: "write it with a --source-dir that has this file" };
  return Object.hasOwn(data.answers.sources, file) ? data.answers.sources[file] : { lines: [], warning };
}

// A function that later builds lack has the text of its own build. Builds that agree share a listing.
async function textsOf(frames) {
  const texts = new Map();
  for (const { file, source } of frames.toSorted((a, b) => (a.source !== a.file) - (b.source !== b.file))) {
    if (texts.has(source)) continue;
    const text = { file, source, ...(await sourceOf(source)) };
    const isSame = (other) => other.file === file && text.lines.length > 0 && other.lines.join("\n") === text.lines.join("\n");
    texts.set(source, [...texts.values()].find(isSame) ?? text);
  }
  return texts;
}

// For each text, the costs of its lines. Line 0 stands for code that is on none.
async function lineCosts(profile, isWanted) {
  const texts = await textsOf(profile.frames.filter((frame) => frame.file && isWanted(frame)));
  const { frames, groupOf } = linesOf(profile, isWanted, ({ source, line }) => `${line}:${texts.get(source).source}`);
  const own = new Map();
  for (const [frame, sums] of profile.own) addSums(own, groupOf[frame], ...sums);
  const files = new Map();
  for (const [group, inclusive] of profile.inclusiveSums(frames.length, groupOf)) {
    const { source, line, func } = frames[group];
    const text = texts.get(source);
    if (!files.has(text)) files.set(text, new Map());
    files.get(text).set(line, { func, own: own.get(group) ?? [0, 0], inclusive });
  }
  return files;
}

// The lines with costs, the linked one, and those around them, in order.
function linesToShow(costs, lineCount, firstLine, linked) {
  const shown = new Set(costs.keys());
  if (linked > 0 && linked <= lineCount) shown.add(linked);
  for (const line of [...shown].filter(Boolean)) {
    const start = Math.max(line - CONTEXT_LINES, firstLine > 0 && firstLine <= line ? firstLine : 1);
    for (let near = start; near <= Math.min(line + CONTEXT_LINES, lineCount); near++) shown.add(near);
  }
  if (firstLine > 0 && firstLine <= lineCount) shown.add(firstLine);
  return [...shown].sort((a, b) => a - b);
}

function listing(profile, costs, text, firstLine) {
  const { source, lines } = text;
  const linked = linkedLine(text);
  const heaviest = [...costs.values()].reduce((most, { inclusive }) => Math.max(most, inclusive[1]), 1);
  const titles = ["own", "inclusive", ...(profile.isDifferential ? ["own change", "inclusive change"] : [])];
  const amountCells = (cost) => {
    if (!cost) return titles.map(() => element("td"));
    const amounts = [cost.own, cost.inclusive].map((sums) => profile.amounts(sums));
    const cell = (text, background) => element("td", { class: "number", style: `background:${background}` }, text);
    const heat = (sums) => `color-mix(in srgb, var(--heat) ${100 * Math.sqrt(sums[1] / heaviest)}%, transparent)`;
    return [
      [cost.own, cost.inclusive].map((sums, index) => cell(amount(amounts[index][1], profile.measure), heat(sums))),
      profile.isDifferential ? amounts.map(([before, after]) => cell(change(after - before, profile.measure), changeColour(before, after))) : [],
    ].flat();
  };
  const body = element("tbody");
  let previous = 0;
  for (const line of linesToShow(costs, lines.length, firstLine, linked)) {
    if (lines.length > 0 && previous > 0 && line > previous + 1) body.append(element("tr", {}, amountCells(), element("td"), element("td", { class: "note" }, "…")));
    const cost = costs.get(line);
    const changes = { line: `${source}:${line}`, ...(cost && { function: cost.func.name }) };
    const number = line > 0 && link(changes, { title: cost?.func.name ?? "Link to this line" }, line);
    const code = line === 0 ? "[on no line]" : lines[line - 1];
    const cells = [...amountCells(cost), element("td", { class: "number" }, number), element("td", { class: "code" }, code)];
    const isHeaviest = cost?.inclusive[1] === heaviest;
    body.append(element("tr", { "data-line": line, class: isHeaviest && "heaviest", "aria-current": line > 0 && line === linked && "location" }, cells));
    previous = line;
  }
  const headings = [...titles, "line"].map((title) => element("th", { scope: "col", class: "number" }, title));
  return element("table", { class: "listing" }, element("thead", {}, element("tr", {}, headings, element("th", { scope: "col" }, "source"))), body);
}

// What the listing was last scrolled for. A redraw of the same must leave it where the user has it.
let scrolledFor = {};

function scrollToLine(subject) {
  const scroller = byId("scroll-source");
  const line = state.get("line");
  const isSameListing = scroller === scrolledFor.scroller && subject === scrolledFor.subject;
  const linked = document.querySelector(".listing [aria-current]");
  if (!isSameListing) (linked ?? document.querySelector(".heaviest"))?.scrollIntoView({ block: "center", inline: "start" });
  else if (line !== scrolledFor.line) linked?.scrollIntoView({ block: "nearest" });
  scrolledFor = { scroller, subject, line };
}

async function sourceView() {
  const profile = await loadProfile();
  const wantedFile = state.get("file");
  const func = wantedFile ? null : profile.pickedFunction();
  if (!wantedFile && !func) return nothingPicked();
  const content = func ? functionHeading(profile, func) : [];
  const files = await lineCosts(profile, (frame) => (func ? frame.func === func : frame.file === wantedFile));
  const guess = { message: "the runs are of several builds, so where an older one's costs belong is a guess" };
  if ([...files.values()].some((costs) => [...costs.values()].some((cost) => cost.func.hasGuessedLines))) content.push(problem(guess));
  if (files.size === 0) content.push(note(func ? "The runs do not say where this is in the source. Its binary may lack debug info." : `These runs have no cost in ${wantedFile}.`));
  for (const [index, [text, costs]] of [...files].entries()) {
    const heading = func ? note("In ", link({ file: text.file }, {}, text.source)) : element("h2", {}, text.source);
    const id = `scroll-source${index || ""}`;
    const scroller = element("div", { id, class: "scroll", tabindex: 0 }, listing(profile, costs, text, func?.firstLine));
    content.push(heading, text.warning && problem(text.warning), scroller);
  }
  return { content, start: () => scrollToLine(wantedFile || func.name) };
}
