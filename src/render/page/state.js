// Whatever the page shows follows from the part of its URL after the `#`.

const state = {
  get: (key) => new URLSearchParams(location.hash.slice(1)).get(key) ?? "",

  keys: () => [...new URLSearchParams(location.hash.slice(1)).keys()],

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

// The changes of state that pick the function with this name, in place of any file or line.
const picking = (name) => ({ function: name, file: "", line: "" });

// `changes` may be a function that gives them. The address is renewed before each use, since
// typing changes the state without drawing links again.
function link(changes, attributes, ...children) {
  const href = () => state.href(typeof changes === "function" ? changes() : changes);
  const renew = ({ currentTarget }) => currentTarget.setAttribute("href", href());
  return element("a", { href: href(), onfocus: renew, onpointerdown: renew, onclick: renew, ...attributes }, ...children);
}

function toggle(key, text, others = {}) {
  return button(text, () => state.go({ [key]: state.get(key) ? "" : "1", ...others }), { id: key, "aria-pressed": String(Boolean(state.get(key))) });
}

// `options` has a text for each value. `others` gives the further changes that go with a value.
function choice(key, caption, options, others = () => ({})) {
  const option = ([value, text]) => element("option", { value, selected: value === state.get(key) }, text);
  const onchange = ({ target }) => state.go({ [key]: target.value, ...others(target.value) });
  return element("label", { id: `label-${key}` }, `${caption} `, element("select", { id: key, onchange }, Object.entries(options).map(option)));
}

// A text that takes effect when it is entered.
function field(key, caption, attributes = {}, others = () => ({})) {
  const onchange = ({ target }) => state.go({ [key]: target.value.trim(), ...others() });
  return element("label", { id: `label-${key}` }, `${caption} `, element("input", { id: key, value: state.get(key), onchange, ...attributes }));
}
