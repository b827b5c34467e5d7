// Whatever the page shows follows from the part of its URL after the `#`.

const state = {
  get: (key) => new URLSearchParams(location.hash.slice(1)).get(key) ?? "",

  // The URL with some values changed. An empty value removes its key.
  href(changes) {
    const values = new URLSearchParams(location.hash.slice(1));
    for (const [key, value] of Object.entries(changes)) value ? values.set(key, value) : values.delete(key);
    return `#${values}`;
  },

  // Shows another state, from which Back leads to this one.
  go(changes) {
    if (state.href(changes) !== state.href({})) history.pushState(null, "", state.href(changes));
    render();
  },

  // Records a state that is shown already, such as what is being typed.
  note: (changes) => history.replaceState(null, "", state.href(changes)),
};

// Its address is renewed before use, since typing changes the state without drawing links again.
function link(changes, attributes, ...children) {
  const renew = ({ currentTarget }) => currentTarget.setAttribute("href", state.href(changes));
  return element("a", { href: state.href(changes), onfocus: renew, onpointerdown: renew, ...attributes }, ...children);
}

function toggle(key, text, others = {}) {
  return button(text, () => state.go({ [key]: state.get(key) ? "" : "1", ...others }), { id: key, "aria-pressed": String(Boolean(state.get(key))) });
}

// `options` has a text for each value.
function choice(key, caption, options, others = {}) {
  const option = ([value, text]) => element("option", { value, selected: value === state.get(key) }, text);
  const onchange = ({ target }) => state.go({ [key]: target.value, ...others });
  return element("label", {}, `${caption} `, element("select", { id: key, onchange }, Object.entries(options).map(option)));
}

// A text that takes effect when it is entered.
function field(key, caption, attributes = {}, others = {}) {
  const onchange = ({ target }) => state.go({ [key]: target.value.trim(), ...others });
  return element("label", {}, `${caption} `, element("input", { id: key, value: state.get(key), onchange, ...attributes }));
}

// Calls `show` at each key, without drawing the whole page again.
function searchBox(show) {
  const oninput = ({ target }) => {
    state.note({ search: target.value });
    show();
  };
  const placeholder = "Search: text or regular expression ( / )";
  return element("input", { id: "search", type: "search", value: state.get("search"), placeholder, "aria-label": "Search", oninput });
}

// A test for the names that hold the search text or match it, in any case. Null without a search.
function searchTest() {
  const wanted = state.get("search").trim();
  if (!wanted) return null;
  const holdsText = (name) => name.toLowerCase().includes(wanted.toLowerCase());
  try {
    const expression = new RegExp(wanted, "i");
    return (name) => holdsText(name) || expression.test(name);
  } catch {
    return holdsText;
  }
}

// A side's selectors are joined by " or ".
const OR = " or ";
const selectors = (text) => text.split(OR).map((selector) => selector.trim()).filter(Boolean);

// What the server needs to know of the runs that are shown.
const shownRuns = () => ({ runs: selectors(state.get("runs") || "latest"), baseline: selectors(state.get("baseline")), measure: state.get("measure") });
