// The flame graph. Only frames that are wide enough to see become elements.
{
  const ROW = 20;
  // These two are shares of the graph's width.
  const NARROWEST = 0.0008;
  const NARROWEST_NAMED = 0.015;
  const graph = byId("flame");

  const trees = data.flames.map(({ frames }) => {
    const path = [];
    for (const [depth, name, ...sides] of frames) {
      path[depth] = { depth, name: data.names[name], sides, parent: path[depth - 1], children: [] };
      path[depth - 1]?.children.push(path[depth]);
    }
    return path[0];
  });
  // An index into `trees`: 0 grows from the roots, and 1 from the leaves.
  let inverted = 0;
  // An index into a frame's `sides`: 0 is the old amount, and 1 the new.
  let side = 1;
  let zoomed = trees[0];
  let drawn = new Map();

  const whole = () => trees[inverted].sides[side] || 1;

  function describe({ name, sides: [before, after], sides }) {
    const own = `${amount(sides[side])}, ${percent((100 * sides[side]) / whole())}`;
    return `${name}: ${own}` + (data.isDifferential ? `; ${amount(before)} to ${amount(after)}, ${signed(after - before)}` : "");
  }

  // Returns a hue and a saturation. Library code is a pale blue, and the rest has a warm hue by its name.
  function colour({ name, sides: [before, after] }) {
    if (data.isDifferential) {
      const change = Math.abs(after - before) / Math.max(before, after, 1);
      return [after > before ? 4 : 212, Math.sqrt(change) * 85];
    }
    const hash = [...name].reduce((hash, letter) => (hash * 31 + letter.codePointAt(0)) % 997, 0);
    return /^(std::|__|<?(alloc|core)::)/.test(name) ? [200 + (hash % 20), 22] : [14 + (hash % 34), 75];
  }

  function isMatch(frame) {
    const wanted = byId("search").value.trim().toLowerCase();
    return wanted !== "" && frame.depth > 0 && frame.name.toLowerCase().includes(wanted);
  }

  // A match inside a match is not counted again.
  function matchedAmount() {
    let sum = 0;
    for (const pending = [trees[inverted]]; pending.length; ) {
      const frame = pending.pop();
      if (isMatch(frame)) sum += frame.sides[side];
      else pending.push(...frame.children);
    }
    return sum;
  }

  function place(frame, left, width) {
    const [hue, saturation] = colour(frame);
    const button = element("button", { type: "button", tabindex: -1, "aria-label": frame.name }, width > NARROWEST_NAMED ? frame.name : "");
    button.style.cssText = `left:${100 * left}%;width:${100 * width}%;top:${ROW * frame.depth}px;--hue:${hue};--saturation:${saturation}%`;
    button.classList.toggle("match", isMatch(frame));
    button.classList.toggle("above", frame.depth < zoomed.depth);
    button.onclick = () => zoom(frame);
    button.onkeydown = (event) => move(frame, event);
    button.onmouseenter = button.onfocus = () => (byId("details").textContent = button.title = describe(frame));
    drawn.set(frame, button);
  }

  function draw() {
    drawn = new Map();
    for (let above = zoomed.parent; above; above = above.parent) place(above, 0, 1);
    let deepest = 0;
    for (const pending = [[zoomed, 0, 1]]; pending.length; ) {
      let [frame, left, width] = pending.pop();
      place(frame, left, width);
      deepest = Math.max(deepest, frame.depth);
      for (const child of frame.children) {
        width = child.sides[side] / zoomed.sides[side];
        if (width >= NARROWEST) pending.push([child, left, width]);
        left += width;
      }
    }
    drawn.get(zoomed).tabIndex = 0;
    graph.replaceChildren(...drawn.values());
    graph.style.height = `${ROW * (deepest + 1)}px`;

    const matched = matchedAmount();
    byId("matches").textContent = byId("search").value.trim() && `${amount(matched)} match, ${percent((100 * matched) / whole())}`;
    byId("details").textContent = describe(zoomed);
    const { largestPruned } = data.flames[inverted];
    byId("pruned").textContent = largestPruned ? `Frames of up to ${amount(largestPruned)} were pruned, and cannot be searched; their callers include them.` : "";
  }

  function zoom(frame) {
    zoomed = frame;
    draw();
    drawn.get(frame).focus();
  }

  function move(frame, event) {
    const row = [...drawn.keys()].filter((other) => other.depth === frame.depth);
    row.sort((a, b) => drawn.get(a).offsetLeft - drawn.get(b).offsetLeft);
    const targets = {
      ArrowUp: frame.parent,
      ArrowDown: frame.children.filter((child) => drawn.has(child)).sort((a, b) => b.sides[side] - a.sides[side])[0],
      ArrowLeft: row[row.indexOf(frame) - 1],
      ArrowRight: row[row.indexOf(frame) + 1],
    };
    if (event.key === "Escape") zoom(trees[inverted]);
    if (!(event.key in targets)) return;
    event.preventDefault();
    drawn.get(targets[event.key])?.focus();
  }

  function toggle(id, apply) {
    byId(id).onclick = () => {
      const isPressed = byId(id).getAttribute("aria-pressed") !== "true";
      byId(id).setAttribute("aria-pressed", isPressed);
      apply(isPressed);
      zoomed = trees[inverted];
      draw();
    };
  }

  toggle("invert", (isPressed) => (inverted = Number(isPressed)));
  toggle("before", (isPressed) => (side = Number(!isPressed)));
  byId("before").hidden = !data.isDifferential;
  byId("legend").textContent = data.isDifferential ? "Red grew, blue shrank." : "";
  byId("reset").onclick = () => zoom(trees[inverted]);
  byId("search").oninput = draw;
  document.onkeydown = (event) => {
    if (event.key !== "/" || event.target === byId("search")) return;
    event.preventDefault();
    byId("search").focus();
  };
  draw();
}
