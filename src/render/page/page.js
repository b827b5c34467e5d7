"use strict";
// The heading, and what the other parts share. Text only ever enters the page as text nodes.

const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);

function element(tag, attributes = {}, ...children) {
  const isDrawn = ["svg", "line", "polyline", "circle", "text", "title"].includes(tag);
  const made = isDrawn ? document.createElementNS("http://www.w3.org/2000/svg", tag) : document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  made.append(...children);
  return made;
}

// The multiples of each unit that has any, largest first.
const MULTIPLES = {
  bytes: [["TiB", 2 ** 40], ["GiB", 2 ** 30], ["MiB", 2 ** 20], ["KiB", 2 ** 10], ["B", 1]],
  milliseconds: [["d", 864e5], ["h", 36e5], ["min", 6e4], ["s", 1e3], ["ms", 1]],
};

function amount(value, measure = data.measure) {
  const multiples = MULTIPLES[data.units[measure]];
  if (!multiples) return Math.round(value).toLocaleString("en");
  const [unit, size] = multiples.find(([, size]) => Math.abs(value) >= size) ?? multiples.at(-1);
  return `${(value / size).toFixed(size > 1 ? 1 : 0)} ${unit}`;
}

const signed = (value, show = amount) => (value > 0 ? "+" : "") + show(value);
const percent = (share) => `${share.toFixed(1)}%`;

{
  const title = `${data.title || "Profile"}: ${data.measure}`;
  document.title = byId("title").textContent = title;
  byId("subject").textContent = data.subject + "."
    + (data.isDifferential ? " Each side is a mean per run." : "")
    + (data.caveat ? ` ${data.caveat[0].toUpperCase()}${data.caveat.slice(1)}.` : "");

  const [, , before, after] = data.flames[0].frames[0];
  const totals = data.isDifferential
    ? [["Old", amount(before)], ["New", amount(after)], ["Change", signed(after - before)]]
    : [["Total", amount(after)]];
  for (const [caption, value] of [...totals, ...data.facts]) {
    byId("facts").append(element("div", {}, element("dt", {}, caption), element("dd", {}, value)));
  }

  const theme = document.documentElement.dataset;
  theme.theme = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  byId("theme").onclick = () => (theme.theme = theme.theme === "dark" ? "light" : "dark");
}
