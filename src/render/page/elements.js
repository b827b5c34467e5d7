"use strict";
// Builds the page. Text only ever enters it as text nodes.

const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);
const isReport = data.answers !== null;

const DRAWN_TAGS = ["svg", "line", "polyline", "polygon", "circle", "text", "title"];

// An attribute whose value is a function is a handler. One that is false or missing is left out.
function element(tag, attributes = {}, ...children) {
  const made = DRAWN_TAGS.includes(tag) ? document.createElementNS("http://www.w3.org/2000/svg", tag) : document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") made[name] = value;
    else if (value !== false && value != null) made.setAttribute(name, value);
  }
  for (const child of children.flat()) if (child || child === 0) made.append(child);
  return made;
}

const note = (...children) => element("p", { class: "note" }, ...children);
const controls = (...children) => element("div", { class: "controls" }, ...children);
const pane = (...children) => element("section", { class: "pane" }, ...children);
const panes = (...children) => element("div", { class: "panes" }, ...children);
const button = (text, onclick, attributes = {}) => element("button", { type: "button", onclick, ...attributes }, text);
const sentence = (text) => `${text[0].toUpperCase()}${text.slice(1)}.`;

// Turns a table of the library into an object for each row.
const records = ({ columns, rows }) => rows.map((row) => Object.fromEntries(columns.map((name, index) => [name, row[index]])));
