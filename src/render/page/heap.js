// The size of the heap over time, by its largest owners.

const TIME_LABELS = 4;

const noTimeline = () =>
  note(
    "Only the built-in recorder and heaptrack record the heap over time. The dumps of a running process lack it, but ",
    link({ view: "history" }, {}, "History"),
    " has their trend.",
  );

async function heapView() {
  const profile = await loadProfile();
  if (!profile.timeline) return { content: [noTimeline()] };
  const times = [];
  const bytesByOwner = new Map();
  for (const [moment, time, owner, bytes] of profile.timeline.rows) {
    times[moment] = time;
    if (!bytesByOwner.has(owner)) bytesByOwner.set(owner, []);
    bytesByOwner.get(owner)[moment] = bytes;
  }
  const sizes = times.map((_, moment) => [...bytesByOwner.values()].reduce((sum, bytes) => sum + bytes[moment], 0));
  const highest = Math.max(...sizes);
  const owners = [...bytesByOwner].map(([name, bytes]) => ({ name, bytes, func: profile.byName.get(name), atPeak: bytes[sizes.indexOf(highest)] }));
  owners.sort((a, b) => b.atPeak - a.atPeak);
  owners.forEach((owner, index) => (owner.colour = `hsl(${(index * 137) % 360} 60% var(--vivid))`));

  const chart = new Chart({ label: "The heap over time", highest, measure: "bytes", height: 300, bottom: 24 });
  // A very short run has all its moments in one millisecond.
  const duration = times.at(-1);
  const x = (moment) => chart.x(duration > 0 ? times[moment] / duration : moment / Math.max(times.length - 1, 1));
  const outline = (heights) => heights.map((height, moment) => `${x(moment)},${chart.y(height)}`);
  let below = times.map(() => 0);
  for (const { name, bytes, func, colour } of owners) {
    const above = below.map((height, moment) => height + bytes[moment]);
    const style = `fill:${colour};stroke:${isPicked(name) ? "var(--text)" : "none"};stroke-width:2`;
    const onclick = Boolean(func) && (() => state.go(picking(func.name)));
    chart.add("polygon", { points: [...outline(above), ...outline(below).reverse()].join(" "), style, onclick }, element("title", {}, name));
    below = above;
  }
  for (let step = 0; step <= TIME_LABELS; step++) {
    const time = amount(Math.round((duration * step) / TIME_LABELS), "lifetime");
    chart.add("text", { x: chart.x(step / TIME_LABELS), y: chart.floor + 16, "text-anchor": "middle" }, time);
  }

  const bytesColumn = (title, value) => ({ title, value, show: (owner) => amount(value(owner), "bytes") });
  const showOwner = ({ name, func, colour }) => [element("span", { class: "swatch", style: `background:${colour}` }), " ", func ? functionLink(profile, func) : name];
  const columns = [
    { title: "owner", value: ({ name }) => name, show: showOwner },
    bytesColumn("at the peak", ({ atPeak }) => atPeak),
    bytesColumn("at its most", ({ bytes }) => Math.max(...bytes)),
    bytesColumn("at the end", ({ bytes }) => bytes.at(-1)),
  ];
  const heading = element("h2", {}, `Run ${profile.timeline.run}, with a peak of ${amount(highest, "bytes")}`);
  return { content: [heading, chart.svg, table("holders", columns, owners)] };
}
