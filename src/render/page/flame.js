// The flame graph. Only boxes that are wide enough to see, and near what is in view, become elements.

const ROW_PIXELS = 20;
const NARROWEST_PIXELS = 3;
const NARROWEST_NAMED_PIXELS = 24;
const ANCESTORS_IN_VIEW = 4;
const ROWS_BEYOND_VIEW = 20;

// Even a small change is clearly coloured, and a large one more so.
function changeColour(before, after) {
  if (before === after) return "hsl(0 0% var(--pale))";
  const strength = Math.sqrt(Math.abs(after - before) / Math.max(before, after));
  return `hsl(${after > before ? 4 : 212} 90% calc(var(--pale) + (var(--vivid) - var(--pale)) * ${0.2 + 0.8 * strength}))`;
}

// Library code is a pale blue, and the rest has a warm hue by its name.
function functionColour(func) {
  if (!func || func.isWrapper) return `hsl(${200 + ((func?.hash ?? 0) % 20)} 22% var(--lightness))`;
  return `hsl(${14 + (func.hash % 34)} 75% var(--lightness))`;
}

function changeLegend() {
  const entries = [["vanished", 1, 0], ["shrank", 10, 9], ["the same", 1, 1], ["grew", 9, 10], ["new", 0, 1]];
  const swatch = ([text, before, after]) => element("span", { class: "swatch", style: `background:${changeColour(before, after)}` }, text);
  return element("span", { id: "legend" }, entries.map(swatch));
}

class Flame {
  graph = element("div", { id: "flame", class: "scroll", role: "group", "aria-label": "Flame graph", onscroll: () => this.drawRows() });
  readout = element("div", { id: "readout", "aria-live": "polite" });
  matchSummary = element("span", { id: "matches", role: "status" });
  matchList = element("div", { class: "pane side" });
  narrower = element("span");

  constructor(profile) {
    this.profile = profile;
    const isInverted = Boolean(state.get("inverted"));
    // Each direction keeps a zoom of its own.
    this.zoomKey = isInverted ? "inverted-zoom" : "zoom";
    this.root = Box.root(profile, isInverted);
    this.zoomed = this.root.at(state.get(this.zoomKey));
    // The side whose amounts are the widths. A box that one side lacks is shown by the other.
    this.side = profile.isDifferential && state.get("old-widths") ? 0 : 1;
    if (this.zoomed.sums[this.side] === 0) this.side = 1 - this.side;
    // How many of the zoomed box's heaviest children make room for the others.
    this.skipped = Number(state.get("skip")) || 0;
  }

  view() {
    const { profile } = this;
    const picked = profile.pickedFunction();
    return [
      controls(
        searchBox(() => this.search()),
        toggle("inverted", "Inverted", { skip: "" }),
        profile.isDifferential && toggle("old-widths", "Old widths", { skip: "" }),
        button("Reset zoom", () => this.zoom(this.root), { id: "reset" }),
        picked && button("Zoom to picked", () => this.zoom(this.root.heaviestOf(picked)), { id: "locate" }),
        this.narrower,
        profile.isDifferential && changeLegend(),
        this.matchSummary,
      ),
      this.readout,
      panes(pane(this.graph), this.matchList),
      note("Click or Enter zooms and picks, arrow keys move, Escape resets."),
    ];
  }

  zoom(box) {
    state.go({ [this.zoomKey]: box.address, skip: "", ...(box.func && { function: box.func.name, file: "" }) });
  }

  // The graph must be in the page, since its width decides what is drawn.
  start() {
    this.search();
    this.graph.scrollTop = ROW_PIXELS * (this.zoomed.depth - ANCESTORS_IN_VIEW);
    this.describe(this.zoomed);
  }

  search() {
    const { profile } = this;
    this.matches = profile.matchingFunctions();
    this.matchList.hidden = !this.matches;
    this.matchSummary.textContent = "";
    if (this.matches) {
      const groups = profile.functionOf.map((index) => (this.matches.has(profile.functions[index]) ? 0 : -1));
      this.matchSummary.textContent = `Matches: ${this.amountText(profile.inclusiveSums(1, groups).get(0) ?? [0, 0])}`;
      const rows = [...this.matches].map((func) => ({ func, sums: profile.inclusive.get(func.index) })).filter(({ sums }) => sums);
      const locate = (func) => (event) => {
        event.preventDefault();
        this.zoom(this.root.heaviestOf(func));
      };
      const show = ({ func }) => Object.assign(functionLink(profile, func), { onclick: locate(func) });
      const columns = [{ ...functionColumn(profile, "match"), show }, ...amountColumns(profile).slice(0, 2)];
      this.matchList.replaceChildren(table("matches", columns, heaviestFirst(profile, rows)));
    }
    this.draw();
  }

  draw() {
    const { zoomed, side, graph } = this;
    this.pixels = graph.clientWidth;
    this.drawn = new Map();
    graph.replaceChildren();
    for (const above of [this.root, ...zoomed.path]) this.place(above, 0, 1);
    Object.assign(this.drawn.get(zoomed), { id: "zoomed", tabIndex: 0 });

    const children = zoomed.children.filter(({ sums }) => sums[side] > 0).sort((a, b) => b.sums[side] - a.sums[side]).slice(this.skipped);
    this.whole = this.skipped ? children.reduce((sum, { sums }) => sum + sums[side], 0) : zoomed.sums[side];
    this.nextRow = this.layOut(children, 0);
    this.nextDepth = zoomed.depth + 1;
    const hidden = children.length - this.nextRow.length;
    const skip = String(this.skipped + this.nextRow.length);
    const offer = hidden > 0 && this.nextRow.length > 0;
    this.narrower.replaceChildren(offer ? button(`Show ${amount(hidden)} too narrow`, () => state.go({ skip }), { id: "narrower" }) : "");
    this.drawRows(ROW_PIXELS * zoomed.depth);
  }

  // The boxes that are wide enough, each with its left edge and its width.
  layOut(boxes, left) {
    const placed = [];
    for (const box of boxes) {
      const width = box.sums[this.side] / this.whole;
      const isFirstBelowZoom = box.parent === this.zoomed && placed.length === 0;
      if (width * this.pixels >= NARROWEST_PIXELS || isFirstBelowZoom) placed.push([box, left, width]);
      left += width;
    }
    return placed;
  }

  drawRows(top = this.graph.scrollTop) {
    const lastDepth = (top + this.graph.clientHeight) / ROW_PIXELS + ROWS_BEYOND_VIEW;
    for (; this.nextRow.length > 0 && this.nextDepth <= lastDepth; this.nextDepth++) {
      for (const placed of this.nextRow) this.place(...placed);
      this.nextRow = this.nextRow.flatMap(([box, left]) => this.layOut(box.children, left));
    }
  }

  place(box, left, width) {
    const { profile } = this;
    const name = width * this.pixels >= NARROWEST_NAMED_PIXELS ? box.name : "";
    const made = button(name, () => this.zoom(box), { tabindex: -1, "aria-label": box.name });
    const colour = profile.isDifferential ? changeColour(...profile.amounts(box.sums)) : functionColour(box.func);
    made.style.cssText = `left:${100 * left}%;width:${100 * width}%;top:${ROW_PIXELS * box.depth}px;--colour:${colour}`;
    made.classList.toggle("above", box.depth < this.zoomed.depth);
    made.classList.toggle("match", Boolean(this.matches?.has(box.func)));
    made.classList.toggle("picked", Boolean(box.func) && box.func === (this.picked ??= profile.pickedFunction() ?? null));
    made.onkeydown = (event) => this.move(box, event);
    made.onmouseenter = made.onfocus = () => this.describe(box);
    this.drawn.set(box, made);
    this.graph.append(made);
  }

  amountText(sums) {
    const { measure, total, isDifferential } = this.profile;
    const [before, after] = this.profile.amounts(sums);
    const share = percent(sums[this.side], total[this.side]);
    if (!isDifferential) return `${amount(after, measure)}, ${share}`;
    const sides = `${amount(before, measure)} to ${amount(after, measure)} per recording`;
    return `${sides}, ${change(after - before, measure)} (${growth(before, after)}); ${share} of the ${["old", "new"][this.side]} total`;
  }

  describe(box) {
    const { file, line } = this.profile.frames[box.frame] ?? {};
    const place = file ? ` at ${file}${line ? `:${line}` : ""}` : "";
    const name = box.func?.name ?? box.name;
    this.readout.replaceChildren(element("p", {}, element("strong", {}, this.amountText(box.sums)), place), element("p", { title: name }, name));
  }

  move(box, event) {
    if (event.key === "Escape") return this.zoom(this.root);
    const row = [...this.drawn.keys()].filter(({ depth }) => depth === box.depth);
    const targets = {
      ArrowUp: box.parent,
      ArrowDown: box.children.find((child) => this.drawn.has(child)),
      ArrowLeft: row[row.indexOf(box) - 1],
      ArrowRight: row[row.indexOf(box) + 1],
    };
    if (!(event.key in targets)) return;
    event.preventDefault();
    this.drawn.get(targets[event.key])?.focus();
  }
}

async function flameView() {
  const flame = new Flame(await loadProfile());
  return { content: flame.view(), start: () => flame.start(), fallbackFocus: "zoomed" };
}
