// The search for functions, which the flame graph and Top share.

// Parts of C++ names that mean something else in a regular expression. There, `operator|` would
// match every name, and `operator()` every operator.
const OPERATOR_SIGNS = /\(\)|\[\]|(?<=operator)[|*+^]+(?![\w\\])/gi;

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
  const escaped = wanted.replace(OPERATOR_SIGNS, (signs) => signs.replace(/./g, "\\$&"));
  try {
    const expression = new RegExp(escaped, "i");
    return (name) => holdsText(name) || expression.test(name);
  } catch {
    return holdsText;
  }
}
