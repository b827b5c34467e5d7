// The total of each run, in order of time.
{
  const WIDTH = 1000;
  const HEIGHT = 190;
  const LEFT = 90;
  const MARGIN = 24;
  const MOST_LABELS = 25;
  const points = data.trend.rows.map((row) => Object.fromEntries(data.trend.columns.map((name, index) => [name, row[index]])));
  const highest = points.reduce((most, point) => Math.max(most, point.amount), 1);
  const x = (index) => LEFT + MARGIN + ((WIDTH - LEFT - 2 * MARGIN) * index) / Math.max(points.length - 1, 1);
  const y = (value) => HEIGHT - MARGIN - ((HEIGHT - 1.5 * MARGIN) * value) / highest;

  const chart = element("svg", { viewBox: `0 0 ${WIDTH} ${HEIGHT}`, role: "img", "aria-label": `Total ${data.measure} per run` });
  for (const value of [0, highest / 2, highest]) {
    chart.append(
      element("line", { x1: LEFT, x2: WIDTH, y1: y(value), y2: y(value) }),
      element("text", { x: LEFT - 8, y: y(value) + 4, "text-anchor": "end" }, amount(value)),
    );
  }
  chart.append(element("polyline", { points: points.map((point, index) => `${x(index)},${y(point.amount)}`).join(" ") }));
  points.forEach((point, index) => {
    const caption = element("title", {}, `Run ${point.run_id}, ${point.time}: ${amount(point.amount)}`);
    chart.append(element("circle", { cx: x(index), cy: y(point.amount), r: 4, class: point.is_largest_step ? "step" : "" }, caption));
    if (index % Math.ceil(points.length / MOST_LABELS) === 0) {
      chart.append(element("text", { x: x(index), y: HEIGHT - 6, "text-anchor": "middle" }, point.run_id));
    }
  });

  const step = points.find((point) => point.is_largest_step);
  const note = step ? `The largest step, ${signed(step.change_amount)}, came at run ${step.run_id}.` : "No run differs from the one before.";
  byId("trend").append(...(points.length > 1 ? [chart, element("p", { class: "note" }, note)] : ["A trend needs several runs."]));
}
