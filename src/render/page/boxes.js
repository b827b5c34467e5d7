// The boxes of a flame graph. Each works out its children only when they are wanted.

// Starts the address of a box below a merged function.
const MERGED_MARK = "*";

const sumsOfBoxes = (boxes) => [0, 1].map((side) => boxes.reduce((sum, { sums }) => sum + sums[side], 0));

// A function, as reached through the boxes between it and the root.
class Box {
  sums = [0, 0];
  // Three numbers for each member: a node, one of its frames, and in an inverted graph a stack.
  members = [];
  // The frame of the heaviest member.
  frame = NO_FRAME;
  heaviest = 0;

  constructor(profile, isInverted, parent, func) {
    Object.assign(this, { profile, isInverted, parent, func, depth: parent ? parent.depth + 1 : 0 });
  }

  static root(profile, isInverted) {
    profile.roots ??= [false, true].map((inverted) => Object.assign(new Box(profile, inverted), { sums: profile.total }));
    return profile.roots[Number(isInverted)];
  }

  // A function with all its call paths merged. It is the only child of a root of its own.
  // Null if the function costs nothing here.
  static merged(profile, isInverted, func) {
    if (!profile.inclusive.has(func?.index)) return null;
    const root = Object.assign(new Box(profile, isInverted), { sums: profile.total });
    const children = new Map();
    if (isInverted) root.findInnermostCalls(children, func);
    else root.findOutermostCalls(children, func);
    root.found = [...children.values()];
    return Object.assign(root.found[0], { isMerged: true });
  }

  // Follows an address as far as the profile has it.
  static at(profile, isInverted, address) {
    const hashes = address.replace(MERGED_MARK, "").split(".").filter(Boolean).map((hash) => parseInt(hash, 36));
    let box = Box.root(profile, isInverted);
    if (address.startsWith(MERGED_MARK)) {
      const merged = Box.merged(profile, isInverted, profile.functions.find(({ hash }) => hash === hashes[0]));
      if (!merged) return box;
      box = merged.parent;
    }
    for (const hash of hashes) {
      const child = box.children.find(({ func }) => func.hash === hash);
      if (!child) break;
      box = child;
    }
    return box;
  }

  static addressOfMerged(func) {
    return MERGED_MARK + func.hash.toString(36);
  }

  // Only its siblings need telling apart from it.
  get name() {
    if (!this.func) return "all";
    if (this.isMerged) return this.func.short;
    const hasNamesake = this.parent.children.some(({ func }) => func !== this.func && func.bare === this.func.bare);
    return hasNamesake ? this.func.short : this.func.bare;
  }

  // The boxes from a child of the root to this one.
  get path() {
    const path = [];
    for (let box = this; box.parent; box = box.parent) path.push(box);
    return path.reverse();
  }

  // The heaviest first.
  get children() {
    if (!this.found) {
      const byFunction = new Map();
      if (this.isInverted) this.findCallers(byFunction);
      else this.findCallees(byFunction);
      const weight = ({ sums }) => Math.max(...this.profile.amounts(sums));
      this.found = [...byFunction.values()].sort((a, b) => weight(b) - weight(a) || a.func.hash - b.func.hash);
      this.members = null;
    }
    return this.found;
  }

  addTo(children, node, frame, stack, before, after) {
    const index = this.profile.functionOf[frame];
    let child = children.get(index);
    if (!child) children.set(index, (child = new Box(this.profile, this.isInverted, this, this.profile.functions[index])));
    child.members.push(node, frame, stack);
    child.sums[0] += before;
    child.sums[1] += after;
    if (before + after > child.heaviest) {
      child.heaviest = before + after;
      child.frame = frame;
    }
  }

  findCallees(children) {
    const { profile } = this;
    const add = (node, frame) => this.addTo(children, node, frame, 0, profile.oldTotal(node), profile.totals[1][node]);
    const members = this.parent ? this.members : [0, NO_FRAME, 0];
    for (let at = 0; at < members.length; at += 3) {
      const node = members[at];
      const frame = members[at + 1];
      if (frame !== profile.lastFrame(node)) {
        add(node, frame + 1);
        continue;
      }
      for (let next = node + 1; next < profile.end[node]; next = profile.end[next]) add(next, profile.firstFrame(next));
    }
  }

  findCallers(children) {
    const { profile, members } = this;
    const [before, after] = profile.stackSums;
    const add = (node, frame, stack) => node > 0 && this.addTo(children, node, frame, stack, before[stack], after[stack]);
    if (!this.parent) return profile.stackEnds.forEach((node, stack) => add(node, profile.lastFrame(node), stack));
    for (let at = 0; at < members.length; at += 3) {
      const node = members[at];
      const frame = members[at + 1];
      if (frame > profile.firstFrame(node)) add(node, frame - 1, members[at + 2]);
      else add(profile.parent[node], profile.lastFrame(profile.parent[node]), members[at + 2]);
    }
  }

  // A recursive call lies below an outer one, and so counts once.
  findOutermostCalls(children, func) {
    const { profile } = this;
    for (let node = 1; node < profile.chain.length; ) {
      const frame = profile.outermostFrameOf(func, node);
      if (frame !== NO_FRAME) this.addTo(children, node, frame, 0, profile.oldTotal(node), profile.totals[1][node]);
      node = frame === NO_FRAME ? node + 1 : profile.end[node];
    }
  }

  // Each stack counts once, at the call that is nearest to its leaf.
  findInnermostCalls(children, func) {
    const { profile } = this;
    const [before, after] = profile.stackSums;
    // For each node, the nearest one on the way to the root that has the function, or 0.
    const nearest = new Int32Array(profile.chain.length);
    for (let node = 1; node < nearest.length; node++) {
      nearest[node] = profile.innermostFrameOf(func, node) === NO_FRAME ? nearest[profile.parent[node]] : node;
    }
    profile.stackEnds.forEach((end, stack) => {
      const node = nearest[end];
      if (node > 0) this.addTo(children, node, profile.innermostFrameOf(func, node), stack, before[stack], after[stack]);
    });
  }

  // For the URL.
  get address() {
    const { path } = this;
    return (path[0]?.isMerged ? MERGED_MARK : "") + path.map(({ func }) => func.hash.toString(36)).join(".");
  }
}
