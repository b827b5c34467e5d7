// Brings the page up to date without replacing its elements. Replacing them would lose the focus,
// the caret, the scroll position, and a click that has begun.

const HANDLERS = ["onclick", "onchange", "oninput", "onkeydown", "onfocus", "onpointerdown"];
// The user sets these, by opening a `details` and by resizing a `textarea`.
const USERS_ATTRIBUTES = { DETAILS: "open", TEXTAREA: "style" };
// The release of the pointer is not reported if it happens in a menu of the browser.
const LONGEST_CLICK_MS = 1000;

// The field whose text the user has changed and not yet entered. No update overwrites it.
let fieldBeingEdited = null;
addEventListener("input", ({ target }) => (fieldBeingEdited = target), true);
for (const type of ["change", "focusout", "popstate"]) addEventListener(type, () => (fieldBeingEdited = null), true);

// Resolves once no click is under way. What moves during a click would make it miss.
let endOfClick = Promise.resolve();
addEventListener("pointerdown", () => {
  endOfClick = new Promise((resolve) => {
    for (const type of ["pointerup", "pointercancel"]) addEventListener(type, () => setTimeout(resolve), { once: true, capture: true });
    setTimeout(resolve, LONGEST_CLICK_MS);
  });
}, true);

// Makes these nodes the children of `parent`. Those that are in place already are not touched.
function setChildren(parent, nodes) {
  const wanted = new Set(nodes);
  for (const child of [...parent.childNodes]) if (!wanted.has(child)) child.remove();
  let next = parent.firstChild;
  for (const node of nodes) {
    if (node === next) next = next.nextSibling;
    else parent.insertBefore(node, next);
  }
}

// Nodes with the same key stand for each other, in their order.
const nodeKey = (node) => `${node.nodeName}#${node.id || (["DIV", "SECTION", "P"].includes(node.nodeName) ? node.className : "")}`;

// Makes the children of `parent` look like the given ones, by changing those that it has.
// The given elements are only a pattern, so their handlers must not refer to them.
function update(parent, ...children) {
  updateChildren(parent, element("div", {}, ...children));
}

function updateChildren(parent, pattern) {
  const existing = new Map();
  for (const child of [...parent.childNodes].reverse()) {
    if (!existing.has(nodeKey(child))) existing.set(nodeKey(child), []);
    existing.get(nodeKey(child)).push(child);
  }
  const nodes = [...pattern.childNodes].map((wanted) => {
    const node = existing.get(nodeKey(wanted))?.pop();
    if (node) updateNode(node, wanted);
    return node ?? wanted;
  });
  setChildren(parent, nodes);
}

function updateNode(node, wanted) {
  if (node.nodeType === Node.TEXT_NODE) {
    if (node.data !== wanted.data) node.data = wanted.data;
    return;
  }
  const { value, checked } = wanted;
  for (const name of node.getAttributeNames()) {
    if (!wanted.hasAttribute(name) && name !== USERS_ATTRIBUTES[node.nodeName]) node.removeAttribute(name);
  }
  const isEdited = node === fieldBeingEdited;
  for (const { name, value } of wanted.attributes) {
    if (node.getAttribute(name) !== value) node.setAttribute(name, value);
  }
  for (const handler of HANDLERS) node[handler] = wanted[handler];
  updateChildren(node, wanted);
  if (node.type === "checkbox") node.checked = checked;
  else if (node.matches("input, select, textarea") && !isEdited && node.value !== value) setValue(node, value);
}

// If the next key would have replaced all of a field's text, it still does.
function setValue(node, value) {
  const isAllSelected = node === document.activeElement && node.selectionEnd - node.selectionStart === node.value.length;
  node.value = value;
  if (isAllSelected) node.select();
}
