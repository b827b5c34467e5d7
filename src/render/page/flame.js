// Draws the flame graph. Only boxes that are wide enough to see, and near what is in view, become elements.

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

// Which part of a profile's graph the address asks for.
class Zoom {
  // Each direction keeps a zoom of its own.
  static key = (isInverted) => (isInverted ? "inverted-zoom" : "zoom");

  constructor(profile) {
    this.profile = profile;
    this.isInverted = Boolean(state.get("inverted"));
    this.box = Box.at(profile, this.isInverted, state.get(Zoom.key(this.isInverted)));
    this.mergedFunction = this.box.path.find(({ isMerged }) => isMerged)?.func;
    // The side whose amounts are the widths. A box that one side lacks is shown by the other.
    let side = profile.isDifferential && state.get("old-widths") ? 0 : 1;
    if (this.box.sums[side] === 0) side = 1 - side;
    this.side = side;
    const children = this.box.children.filter(({ sums }) => sums[side] > 0).sort((a, b) => b.sums[side] - a.sums[side]);
    // The widest children may be skipped, to make room for the others.
    const skip = Number(state.get("skip"));
    this.skipped = children.splice(0, skip < children.length ? skip : 0);
    this.children = children;
    // The amount that fills the width of the graph.
    this.whole = this.skipped.length > 0 ? sumsOfBoxes(children)[side] : this.box.sums[side];
  }

  isAtSamePlace(other) {
    return this.isInverted === other?.isInverted && this.box.address === other.box.address;
  }

  equals(other) {
    return this.isAtSamePlace(other) && this.profile === other.profile && this.side === other.side && this.skipped.length === other.skipped.length;
  }
}

class FlameGraph {
  element = element("div", { id: "flame", class: "scroll", role: "group", "aria-label": "Flame graph", onscroll: () => this.drawRows() });
  // The element of each box that has one.
  drawn = new Map();

  // `onPress` gets a box that is clicked, and `onPoint` the one under the mouse or with the focus.
  constructor(onPress, onPoint) {
    Object.assign(this, { onPress, onPoint });
  }

  // The element must be in the page, since its width decides what is drawn.
  show(zoom) {
    if (zoom.equals(this.zoom) && this.pixels === this.element.clientWidth) return;
    const staysInPlace = zoom.isAtSamePlace(this.zoom);
    const top = staysInPlace ? this.element.scrollTop : ROW_PIXELS * Math.max(0, zoom.box.depth - ANCESTORS_IN_VIEW);
    const [focused] = [...this.drawn].find(([, made]) => made === document.activeElement) ?? [];
    this.zoom = zoom;
    this.draw(top);
    if (!focused) return;
    const isSame = (box) => box.depth === focused.depth && box.address === focused.address;
    this.focus((staysInPlace && [...this.drawn.keys()].find(isSame)) || zoom.box);
  }

  focus(box = this.zoom.box) {
    this.drawn.get(box).focus({ preventScroll: true });
  }

  // Colours the boxes of the functions that match the search, and outlines those of the picked one.
  mark(matches, picked) {
    Object.assign(this, { matches, picked });
    this.drawn.forEach((made, box) => this.markBox(made, box));
  }

  markBox(made, { func }) {
    made.classList.toggle("match", Boolean(this.matches?.has(func)));
    made.classList.toggle("picked", Boolean(func) && func === this.picked);
  }

  draw(top) {
    const { box, children } = this.zoom;
    this.pixels = this.element.clientWidth;
    this.drawn = new Map();
    this.element.replaceChildren();
    const { path } = box;
    for (const above of [path[0]?.parent ?? box, ...path]) this.place(above, 0, 1);
    Object.assign(this.drawn.get(box), { id: "zoomed", tabIndex: 0 });

    this.nextRow = this.layOut(children, 0);
    this.nextDepth = box.depth + 1;
    this.tooNarrow = children.slice(this.nextRow.length);
    this.drawRows(top);
    this.element.scrollTop = top;
  }

  // The boxes that are wide enough, each with its left edge and its width.
  layOut(boxes, left) {
    const { zoom } = this;
    const placed = [];
    for (const box of boxes) {
      const width = box.sums[zoom.side] / zoom.whole;
      if (width * this.pixels >= NARROWEST_PIXELS || box === zoom.children[0]) placed.push([box, left, width]);
      left += width;
    }
    return placed;
  }

  drawRows(top = this.element.scrollTop) {
    const lastDepth = (top + this.element.clientHeight) / ROW_PIXELS + ROWS_BEYOND_VIEW;
    for (; this.nextRow.length > 0 && this.nextDepth <= lastDepth; this.nextDepth++) {
      for (const placed of this.nextRow) this.place(...placed);
      this.nextRow = this.nextRow.flatMap(([box, left]) => this.layOut(box.children, left));
    }
  }

  place(box, left, width) {
    const { profile } = this.zoom;
    const name = width * this.pixels >= NARROWEST_NAMED_PIXELS ? box.name : "";
    const made = button(name, () => this.onPress(box), { tabindex: -1, "aria-label": box.name });
    const colour = profile.isDifferential ? changeColour(...profile.amounts(box.sums)) : functionColour(box.func);
    made.style.cssText = `left:${100 * left}%;width:${100 * width}%;top:${ROW_PIXELS * box.depth}px;--colour:${colour}`;
    made.classList.toggle("above", box.depth < this.zoom.box.depth);
    this.markBox(made, box);
    made.onkeydown = (event) => this.move(box, event);
    // A box that is drawn under a resting mouse gets `mouseenter`, but no `mousemove`.
    made.onmousemove = made.onfocus = () => this.onPoint(box);
    made.onmouseleave = made.onblur = () => this.onPoint(this.zoom.box);
    this.drawn.set(box, made);
    this.element.append(made);
  }

  move(box, event) {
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
