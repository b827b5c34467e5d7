// What the charts share: an axis of amounts, and a size in real pixels, so that labels stay readable.

class Chart {
  static LEAST_LEFT = 92;
  static PIXELS_PER_DIGIT = 8;
  static RIGHT = 28;
  static TOP = 20;

  // `bottom` is the room for labels.
  constructor({ label, highest, measure, height, bottom, width = document.querySelector("main").clientWidth }) {
    this.width = width;
    this.floor = height - bottom;
    this.highest = Math.max(highest, 1);
    this.svg = element("svg", { height, role: "group", "aria-label": label });
    this.left = Math.max(Chart.LEAST_LEFT, 14 + Chart.PIXELS_PER_DIGIT * amount(highest, measure).length);
    for (const value of new Set([0, Math.floor(highest / 2), highest])) {
      this.add("line", { x1: this.left - 8, x2: this.width, y1: this.y(value), y2: this.y(value) });
      this.add("text", { x: this.left - 14, y: this.y(value) + 4, "text-anchor": "end" }, amount(value, measure));
    }
  }

  // `share` goes from 0 at the left to 1 at the right.
  x(share) {
    return this.left + (this.width - this.left - Chart.RIGHT) * share;
  }

  y(value) {
    return this.floor - ((this.floor - Chart.TOP) * value) / this.highest;
  }

  add(tag, attributes, ...children) {
    return this.svg.appendChild(element(tag, attributes, ...children));
  }
}
