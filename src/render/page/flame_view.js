// The view around the flame graph: its controls, the readout, and the matches of a search.

const NAMED_SKIPPED_BOXES = 3;

function whyNoGraph(profile) {
  if (profile.total.some((sum) => sum > 0)) {
    return Box.root(profile, false).children.length === 0 && ["There is nothing to draw, since these runs have no call stacks."];
  }
  const measure = `the measure “${profile.measure}”`;
  if (profile.tag) {
    return [`There is nothing to draw, since no sample with the tag ${profile.tag} counts in ${measure}. `, link({ tag: "" }, {}, "Clear the tag"), "."];
  }
  return [`There is nothing to draw, since ${measure} is 0 for these runs.`, !isReport && " Choose another measure, or other runs."];
}

// Its elements last for as long as the view is shown.
class FlameView {
  controls = controls();
  remarks = element("div", { id: "remarks", role: "status" });
  readout = element("div", { id: "readout", "aria-live": "polite" });
  graph = new FlameGraph((box) => this.zoomTo(box.address, box.func), (box) => this.describe(box));
  graphPane = pane(this.remarks, this.readout, this.graph.element);
  matchPane = element("section", { id: "match-pane", class: "pane side" });
  content = [
    this.controls,
    panes(this.graphPane, this.matchPane),
    note("Click or Enter zooms and picks, arrow keys move, and Escape resets. After a search, n and p go to the next and the previous match."),
  ];

  constructor() {
    this.graph.element.onkeydown = ({ key, ctrlKey, altKey, metaKey }) => {
      if (ctrlKey || altKey || metaKey) return;
      if (key === "Escape") this.zoomTo("");
      if (key === "n") this.stepMatch(1);
      if (key === "p") this.stepMatch(-1);
    };
  }

  show(profile) {
    const focused = document.activeElement;
    const zoom = new Zoom(profile);
    if (!zoom.equals(this.zoom)) this.zoom = zoom;
    this.profile = profile;
    this.isEmpty = this.readout.hidden = this.graph.element.hidden = Boolean(whyNoGraph(profile));
    this.search();
    update(this.controls, this.graphControls());
    if (this.isEmpty) return;
    if (this.wantsFocus || !focused.isConnected) this.graph.focus();
    if (this.hasZoomed) {
      this.matchPane.querySelector(".picked")?.scrollIntoView({ block: "nearest" });
      // On a narrow screen, the graph may lie below what is in view.
      for (const part of [this.readout, byId("zoomed")]) part.scrollIntoView({ block: "nearest" });
    }
    this.wantsFocus = this.hasZoomed = false;
    this.describe(this.zoom.box);
  }

  search() {
    const { profile } = this;
    const functions = profile.matchingFunctions();
    const rows = [...(functions ?? [])].map((func) => ({ func, sums: profile.inclusive.get(func.index) }));
    this.matches = heaviestFirst(profile, rows.filter(({ sums }) => sums));
    this.matchPane.hidden = !functions || this.isEmpty;
    update(this.matchPane, functions && this.matchList(functions));
    // The list takes some of the graph's width, which decides what is too narrow.
    this.graph.show(this.zoom);
    this.graph.mark(functions, profile.pickedFunction());
    update(this.remarks, this.graphRemarks());
  }

  // The changes of state that zoom to the box at an address, and pick its function.
  zoomChanges(address, func) {
    return { [Zoom.key(this.zoom.isInverted)]: address, skip: "", ...(func && picking(func.name)) };
  }

  zoomTo(address, func) {
    this.hasZoomed = true;
    state.go(this.zoomChanges(address, func));
  }

  zoomToMerged(func) {
    this.zoomTo(Box.addressOfMerged(func), func);
  }

  // The focus moves to the graph, so that the arrow keys work.
  enterMatch(func) {
    this.wantsFocus = true;
    this.zoomToMerged(func);
  }

  // The place in the list of the match that is zoomed to, or -1. It goes by the address, which a
  // quick second key finds changed before the graph is.
  currentMatch() {
    const [merged] = state.get(Zoom.key(this.zoom.isInverted)).split(".");
    return this.matches.findIndex(({ func }) => Box.addressOfMerged(func) === merged);
  }

  // `step` is 1 or -1. The last match is followed by the first.
  stepMatch(step) {
    if (this.matches.length === 0) return;
    const next = Math.max(this.currentMatch() + step, -1) % this.matches.length;
    this.zoomToMerged(this.matches.at(next).func);
  }

  graphControls() {
    const { profile, zoom } = this;
    const picked = profile.pickedFunction();
    const onkeydown = ({ key, isComposing }) => {
      if (key === "Enter" && !isComposing && this.matches.length > 0) this.enterMatch(this.matches[0].func);
    };
    const staysMerged = zoom.mergedFunction && { [Zoom.key(!zoom.isInverted)]: Box.addressOfMerged(zoom.mergedFunction) };
    return [
      Object.assign(searchBox(() => this.search()), { onkeydown }),
      toggle("inverted", "Inverted", { skip: "", ...staysMerged }),
      profile.isDifferential && toggle("old-widths", "Old widths", { skip: "" }),
      button("Reset zoom", () => this.zoomTo(""), { id: "reset" }),
      picked && button("Zoom to picked", () => this.zoomToMerged(picked), { id: "locate", title: "With all its call paths merged" }),
      profile.isDifferential && changeLegend(),
    ];
  }

  // Says how the graph differs from the plain one, and what it leaves out.
  graphRemarks() {
    const reason = whyNoGraph(this.profile);
    if (reason) return element("p", { id: "empty" }, reason);
    const { box, skipped, children, mergedFunction, isInverted } = this.zoom;
    const { tooNarrow } = this.graph;
    const noun = isInverted ? (box.func ? "caller" : "leaf function") : box.func ? "callee" : "root";
    const summary = (boxes) => `${counted(boxes.length, noun)} (${this.amountText(sumsOfBoxes(boxes))})`;
    const names = skipped.slice(0, NAMED_SKIPPED_BOXES).map(({ name }) => name).join(", ") + (skipped.length > NAMED_SKIPPED_BOXES ? " and others" : "");
    const skip = (count) => () => state.go({ skip: count > 0 ? String(count) : "" });
    const showNarrow = skip(skipped.length + children.length - tooNarrow.length);
    return [
      mergedFunction && element("p", { id: "merged" }, "All call paths of ", element("strong", {}, mergedFunction.short), " are merged."),
      skipped.length > 0 &&
        element("p", { id: "skipped" }, `Hidden to make room: ${summary(skipped)}: ${names}. `, button("Show all again", skip(0), { id: "wider" })),
      tooNarrow.length > 0 &&
        element(
          "p",
          { id: "too-narrow", class: "note" },
          `Too narrow to draw: ${summary(tooNarrow)}. `,
          button("Show too narrow", showNarrow, { id: "narrower", title: "Hides the wider ones to make room" }),
        ),
    ];
  }

  matchList(functions) {
    const { profile, matches } = this;
    if (matches.length === 0) return element("p", { id: "matches", role: "status" }, "No function matches.");
    const groups = profile.functionOf.map((index) => (functions.has(profile.functions[index]) ? 0 : -1));
    const total = this.amountText(profile.inclusiveSums(1, groups).get(0));
    const current = this.currentMatch();
    const position = current < 0 ? counted(matches.length, "function") : `${amount(current + 1)} of ${amount(matches.length)}`;
    const show = ({ func }) => {
      const onclick = (event) => {
        event.preventDefault();
        this.enterMatch(func);
      };
      return Object.assign(functionLink(profile, func, this.zoomChanges(Box.addressOfMerged(func), func)), { onclick });
    };
    const columns = [{ ...functionColumn(profile, "match"), show }, ...amountColumns(profile).slice(0, 2)];
    return [
      controls(
        button("Previous", () => this.stepMatch(-1), { id: "previous-match" }),
        button("Next", () => this.stepMatch(1), { id: "next-match" }),
        element("span", { id: "matches", role: "status" }, `${position}; in all ${total}`),
      ),
      table("matches", columns, matches),
    ];
  }

  amountText(sums) {
    const { measure, total, isDifferential } = this.profile;
    const { side } = this.zoom;
    const [before, after] = this.profile.amounts(sums);
    const share = percent(sums[side], total[side]);
    if (!isDifferential) return `${amount(after, measure)}, ${share}`;
    const sides = `${amount(before, measure)} to ${amount(after, measure)} per recording`;
    return `${sides}, ${change(after - before, measure)} (${growth(before, after)}); ${share} of the ${["old", "new"][side]} total`;
  }

  // Tells a box that has only a part of its function's cost from one that has it all.
  pathsText({ func, sums, isMerged }) {
    if (isMerged) return " on all call paths";
    const { side } = this.zoom;
    const all = this.profile.inclusive.get(func?.index);
    if (!all || all[side] === sums[side]) return "";
    return ` on this path (${amount(this.profile.amounts(all)[side], this.profile.measure)} on all)`;
  }

  describe(box) {
    const frame = box.profile.frames[box.frame];
    const name = box.func?.name ?? box.name;
    const amounts = [element("strong", {}, this.amountText(box.sums)), this.pathsText(box)];
    update(this.readout, element("p", {}, amounts, frame?.file && [" · ", placeLink(frame)]), element("p", { title: name }, name));
  }
}

let shownFlameView = null;

async function flameView() {
  const profile = await loadProfile();
  if (!shownFlameView?.controls.isConnected) shownFlameView = new FlameView();
  const view = shownFlameView;
  return { content: view.content, start: () => view.show(profile) };
}
