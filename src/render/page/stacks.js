// Every stack of the shown runs, as a tree of inline chains.
//
// Nodes are numbered so that each comes just before all that it leads to; node 0 is the root.
// Frames are numbered so that those of a chain are adjacent, outermost first.
// A pair of "sums" has the old side and the new one.

const NO_FRAME = -1;

const NO_TAG = "[none]";

// The key and the value that the page is narrowed to, if any.
const pickedTag = () => state.get("tag").match(/^(.*?)=(.*)$/s)?.slice(1);
const tagValue = (tags, key) => (Object.hasOwn(tags, key) ? tags[key] : NO_TAG);

// The page narrows the stacks to a tag by itself, since a report has no server to ask.
async function loadProfile() {
  const unpacked = async (answer) => new Profile({ ...answer, stacks: await inflate(answer.stacks), stackTags: await inflate(answer.stackTags) });
  const profile = await askOnce("profile", shownRuns(), unpacked);
  if (profile.tag === state.get("tag")) return profile;
  return (lastAnswers.get("profile").answer = new Profile(profile.whole));
}

async function inflate(base64) {
  const text = atob(base64);
  const bytes = new Uint8Array(text.length);
  for (let at = 0; at < text.length; at++) bytes[at] = text.charCodeAt(at);
  const inflated = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"));
  return new Uint8Array(await new Response(inflated).arrayBuffer());
}

// Reads LEB128 numbers. Shifts would cut them to 32 bits.
class Numbers {
  at = 0;

  constructor(bytes) {
    this.bytes = bytes;
  }

  next() {
    let number = 0;
    for (let scale = 1; ; scale *= 128) {
      const byte = this.bytes[this.at++];
      number += (byte & 127) * scale;
      if (byte < 128) return number;
    }
  }
}

// Short, and the same in every profile, so that a link can hold a path of functions.
function hashOf(name) {
  let hash = 0x811c9dc5;
  for (let at = 0; at < name.length; at++) hash = Math.imul(hash ^ name.charCodeAt(at), 0x01000193);
  return hash >>> 0;
}

function addSums(table, key, before, after) {
  const sums = table.get(key);
  if (sums) {
    sums[0] += before;
    sums[1] += after;
  } else if (before > 0 || after > 0) {
    table.set(key, [before, after]);
  }
}

class Profile {
  constructor(whole) {
    const { stacks, stackTags, frames, chainLengths, ...answer } = whole;
    Object.assign(this, answer, { whole, tag: state.get("tag") });
    units.set(this.measure, this.unit);
    this.functions.forEach((func, index) => Object.assign(func, { index, hash: hashOf(func.name) }));
    this.byName = new Map(["short", "name"].flatMap((form) => this.functions.map((func) => [func[form], func])));
    this.frames = Array.from({ length: frames.length / 3 }, (_, frame) => {
      const [func, file, line] = frames.slice(3 * frame, 3 * frame + 3);
      return { func: this.functions[func], file: this.files[file - 1], source: this.sources[file - 1], line };
    });
    this.functionOf = Int32Array.from(this.frames, ({ func }) => func.index);
    // The root has a last chain, without frames.
    this.chainStart = new Int32Array(chainLengths.length + 2).fill(this.frames.length);
    this.chainStart[0] = 0;
    chainLengths.forEach((length, chain) => (this.chainStart[chain + 1] = this.chainStart[chain] + length));
    this.unpack(stacks, new Numbers(stackTags), chainLengths.length);
    this.sumOwners();
    this.inclusive = this.inclusiveSums(this.functions.length, this.functionOf);
  }

  unpack(bytes, stackTags, rootChain) {
    let nodes = 1;
    let stacks = 0;
    for (const numbers = new Numbers(bytes); numbers.at < bytes.length; stacks++) {
      numbers.next();
      const added = numbers.next();
      nodes += added;
      for (let skipped = 0; skipped < added + 2; skipped++) numbers.next();
    }
    const parent = (this.parent = new Int32Array(nodes));
    const chain = (this.chain = new Int32Array(nodes).fill(rootChain));
    // The first node that a node does not lead to.
    const end = (this.end = new Int32Array(nodes));
    // The sums of all that a node leads to. A single selection needs no old side.
    this.totals = [new Float64Array(this.isDifferential ? nodes : 1), new Float64Array(nodes)];
    this.stackEnds = new Int32Array(stacks);
    this.stackSums = [new Float64Array(stacks), new Float64Array(stacks)];

    // The sums of each set of tags.
    this.byTags = new Map();

    const tag = pickedTag();
    const numbers = new Numbers(bytes);
    const path = [0];
    for (let stack = 0, node = 1; stack < stacks; stack++) {
      let depth = numbers.next();
      for (let added = numbers.next(); added > 0; added--, node++) {
        parent[node] = path[depth];
        chain[node] = numbers.next();
        path[++depth] = node;
      }
      this.stackEnds[stack] = path[depth];
      const tags = this.tagSets.length > 0 && this.tagSets[stackTags.next()];
      const isKept = !tag || tagValue(tags, tag[0]) === tag[1];
      for (let side = 0; side < 2; side++) {
        const sum = (this.stackSums[side][stack] = numbers.next() * isKept);
        if (sum > 0) this.totals[side][path[depth]] += sum;
      }
      if (tags) addSums(this.byTags, tags, this.stackSums[0][stack], this.stackSums[1][stack]);
    }
    for (let node = nodes - 1; node >= 0; node--) {
      end[node] ||= node + 1;
      end[parent[node]] ||= end[node];
    }
    for (const totals of this.totals) {
      for (let node = totals.length - 1; node > 0; node--) totals[parent[node]] += totals[node];
    }
    this.total = [this.totals[0][0], this.totals[1][0]];
  }

  firstFrame(node) {
    return this.chainStart[this.chain[node]];
  }

  lastFrame(node) {
    return node === 0 ? NO_FRAME : this.chainStart[this.chain[node] + 1] - 1;
  }

  outermostFrameOf(func, node) {
    for (let frame = this.firstFrame(node); frame <= this.lastFrame(node); frame++) {
      if (this.functionOf[frame] === func.index) return frame;
    }
    return NO_FRAME;
  }

  innermostFrameOf(func, node) {
    for (let frame = this.lastFrame(node); frame >= this.firstFrame(node); frame--) {
      if (this.functionOf[frame] === func.index) return frame;
    }
    return NO_FRAME;
  }

  oldTotal(node) {
    return this.isDifferential ? this.totals[0][node] : 0;
  }

  // The sums of each frame as a leaf, as an owner, and as either.
  sumOwners() {
    const ownerInChain = this.chainStart.map((start, chain) => {
      let frame = (this.chainStart[chain + 1] ?? start) - 1;
      while (frame >= start && this.frames[frame].func.isWrapper) frame--;
      return frame >= start ? frame : NO_FRAME;
    });
    this.asLeaf = new Map();
    this.asOwner = new Map();
    this.own = new Map();
    this.stackEnds.forEach((end, stack) => {
      let node = end;
      while (node > 0 && ownerInChain[this.chain[node]] === NO_FRAME) node = this.parent[node];
      const leaf = this.lastFrame(end);
      const owner = node > 0 ? ownerInChain[this.chain[node]] : leaf;
      const before = this.stackSums[0][stack];
      const after = this.stackSums[1][stack];
      addSums(this.asLeaf, leaf, before, after);
      addSums(this.asOwner, owner, before, after);
      addSums(this.own, owner, before, after);
      if (leaf !== owner) addSums(this.own, leaf, before, after);
    });
  }

  // The sums of the stacks that have a frame in each of `count` groups. Recursion counts once.
  // `groupOf` has the group of each frame, or -1.
  inclusiveSums(count, groupOf) {
    const counter = new Counter(this, count);
    const { chain, chainStart } = this;
    for (let node = 1; node < chain.length; node++) {
      for (let frame = chainStart[chain[node]]; frame < chainStart[chain[node] + 1]; frame++) {
        if (groupOf[frame] >= 0) counter.add(groupOf[frame], node);
      }
    }
    return counter.sums();
  }

  // The sums of the callers of a function, and those of its callees, by their indexes.
  neighbours(func) {
    const callers = new Counter(this, this.functions.length);
    const callees = new Counter(this, this.functions.length);
    const { chain, chainStart, functionOf } = this;
    for (let node = 1; node < chain.length; node++) {
      let outer = this.parent[node] === 0 ? -1 : functionOf[this.lastFrame(this.parent[node])];
      for (let frame = chainStart[chain[node]]; frame < chainStart[chain[node] + 1]; frame++) {
        const inner = functionOf[frame];
        if (inner === func.index && outer >= 0) callers.add(outer, node);
        if (outer === func.index) callees.add(inner, node);
        outer = inner;
      }
    }
    return [callers.sums(), callees.sums()];
  }

  // Rounded down, as on the command line.
  amounts(sums) {
    return sums.map((sum, side) => Math.floor(sum / this.divisors[side]));
  }

  tagKeys() {
    return [...new Set(this.tagSets.flatMap(Object.keys))].sort();
  }

  pickedFunction() {
    return this.byName.get(state.get("function"));
  }

  matchingFunctions() {
    const isMatch = searchTest();
    return isMatch && new Set(this.functions.filter(({ name, short }) => isMatch(name) || isMatch(short)));
  }
}

// Adds up the nodes of each group, without those that lie below another of the group.
class Counter {
  constructor(profile, count) {
    this.profile = profile;
    this.countedUntil = new Int32Array(count);
    this.before = new Float64Array(count);
    this.after = new Float64Array(count);
  }

  // Nodes must come in ascending order.
  add(group, node) {
    if (node < this.countedUntil[group]) return;
    this.countedUntil[group] = this.profile.end[node];
    this.before[group] += this.profile.oldTotal(node);
    this.after[group] += this.profile.totals[1][node];
  }

  sums() {
    const sums = new Map();
    this.after.forEach((after, group) => addSums(sums, group, this.before[group], after));
    return sums;
  }
}
