// The boxes of a flame graph. Each works out its children only when they are wanted.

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

  // Only its siblings need telling apart from it.
  get name() {
    if (!this.func) return "all";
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

  // For the URL.
  get address() {
    return this.path.map(({ func }) => func.hash.toString(36)).join(".");
  }

  // Follows an address as far as this profile has it.
  at(address) {
    let box = this;
    for (const hash of address.split(".").filter(Boolean)) {
      const child = box.children.find(({ func }) => func.hash.toString(36) === hash);
      if (!child) break;
      box = child;
    }
    return box;
  }

  // The box of a function on the heaviest stack through it, or the root if it has none.
  heaviestOf(func) {
    const { profile } = this;
    const holdsIt = new Uint8Array(profile.chain.length);
    for (let node = 1; node < holdsIt.length; node++) {
      holdsIt[node] = holdsIt[profile.parent[node]];
      for (let frame = profile.firstFrame(node); frame <= profile.lastFrame(node); frame++) holdsIt[node] |= profile.functionOf[frame] === func.index;
    }
    let best = { end: 0, weight: 0 };
    profile.stackEnds.forEach((end, stack) => {
      const weight = profile.stackSums[0][stack] + profile.stackSums[1][stack];
      if (holdsIt[end] && weight > best.weight) best = { end, weight };
    });
    const path = [];
    for (let node = best.end; node > 0; node = profile.parent[node]) {
      for (let frame = profile.lastFrame(node); frame >= profile.firstFrame(node); frame--) path.push(profile.frames[frame].func);
    }
    if (!this.isInverted) path.reverse();
    return path.slice(0, path.indexOf(func) + 1).reduce((box, next) => box.children.find((child) => child.func === next), this);
  }
}
