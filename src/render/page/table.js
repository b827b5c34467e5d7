// Tables that sort by the column whose heading is pressed, and say how many rows they hold back.

const ROWS_AT_A_TIME = 200;
const LONG_CELL = 24;

// How many rows each table shows, once "Show more" was pressed.
const shownRows = new Map();

// The server sends infinity and very large integers as text.
const INFINITIES = new Map([["inf", Infinity], ["-inf", -Infinity]]);
const asNumber = (value) => INFINITIES.get(value) ?? Number(value);

// A column has a `title`, the `value` of a row to sort by, and may have a way to `show` a row.
// Its long cells take several lines, unless `wraps` is false.
// `name` keeps the order of this table apart from that of others in the URL.
function table(name, columns, rows) {
  if (rows.length === 0) return note("None.");
  const key = `sort-${name}`;
  const isNumber = columns.map(({ value }) => rows.some((row) => typeof value(row) === "number"));
  const order = state.get(key);
  const descends = order.startsWith("-");
  // The columns of a query may share a title.
  const titles = columns.map(({ title }) => title);
  const sortNames = titles.map((title, index) => (titles.indexOf(title) === index ? title : `${title}#${index + 1}`));
  const sorting = columns[sortNames.indexOf(order.slice(1))];
  if (sorting) {
    const compare = (a, b) => (isNumber[columns.indexOf(sorting)] && asNumber(a) - asNumber(b)) || String(a).localeCompare(b);
    const keyed = rows.map((row) => [sorting.value(row) ?? null, row]);
    keyed.sort(([a], [b]) => (a === null) - (b === null) || (descends ? compare(b, a) : compare(a, b)));
    rows = keyed.map(([, row]) => row);
  }

  const headings = columns.map((column, index) => {
    const willDescend = column === sorting ? !descends : isNumber[index];
    const sort = () => state.go({ [key]: (willDescend ? "-" : "+") + sortNames[index] });
    const direction = column === sorting && (descends ? "descending" : "ascending");
    return element("th", { scope: "col", class: isNumber[index] && "number", "aria-sort": direction }, button(column.title, sort, { id: `${key}-${index}` }));
  });
  const cell = (row, { value, show = value, wraps = true }, index) => {
    const made = element("td", {}, show(row));
    made.className = isNumber[index] ? "number" : wraps && made.textContent.length > LONG_CELL ? "long" : "";
    return made;
  };
  const count = Math.min(rows.length, shownRows.get(name) ?? ROWS_AT_A_TIME);
  const isWhole = count === rows.length;
  const showMore = ({ target }) => {
    shownRows.set(name, 2 * count);
    updateChildren(target.closest(".pane"), table(name, columns, rows));
  };
  const body = element("tbody", {}, rows.slice(0, count).map((row) => element("tr", {}, columns.map((column, index) => cell(row, column, index)))));
  const whole = element("table", { id: `table-${name}` }, element("thead", {}, element("tr", {}, headings)), body);
  const size = `${isWhole ? "" : `${amount(count)} of `}${counted(rows.length, "row")} `;
  const more = button("Show more", showMore, { id: `more-${name}`, hidden: isWhole });
  return pane(element("div", { id: `scroll-${name}`, class: "scroll", tabindex: 0 }, whole), note(size, more));
}

// Picks a function, and may change more of the state with it.
function functionLink(profile, func, changes = {}) {
  const attributes = { id: `function-${func.index}`, title: func.name, class: func === profile.pickedFunction() && "picked" };
  return link({ ...picking(func.name), ...changes }, attributes, func.short);
}

// For rows that have a `func`.
const functionColumn = (profile, title) => ({ title, value: ({ func }) => func.short, show: ({ func }) => functionLink(profile, func) });

// For rows that have `sums`. With two sides, these are the columns of `diff`, and else those of `top`.
function amountColumns(profile) {
  const { measure } = profile;
  const side = (title, index) => {
    const value = ({ sums }) => profile.amounts(sums)[index];
    return { title, value, show: (row) => amount(value(row), measure) };
  };
  if (!profile.isDifferential) {
    return [side(measure, 1), { title: "share", value: ({ sums }) => sums[1], show: ({ sums }) => percent(sums[1], profile.total[1]) }];
  }
  const [before, after] = [side("old", 0), side("new", 1)];
  const difference = (row) => after.value(row) - before.value(row);
  return [
    before,
    after,
    { title: "change", value: difference, show: (row) => change(difference(row), measure) },
    { title: "growth", value: (row) => difference(row) / before.value(row) || 0, show: (row) => growth(before.value(row), after.value(row)) },
  ];
}

// The largest amount first, or with two sides the largest change.
function heaviestFirst(profile, rows) {
  const weight = ({ sums }) => {
    const [before, after] = profile.amounts(sums);
    return Math.abs(after - before);
  };
  return rows.sort((a, b) => weight(b) - weight(a) || b.sums[1] - a.sums[1]);
}

// For a table of the library. The last word of a column's name says what it holds.
function libraryColumns({ columns }, hasUnits) {
  return columns.map((title, index) => {
    const word = title.split("_").at(-1);
    const value = (row) => row[index];
    const show = (row) => {
      const cell = value(row);
      if (typeof cell === "string" && ["function", "owner", "caller", "callee"].includes(word)) {
        return link(picking(cell), { class: isPicked(cell) && "picked" }, cell);
      }
      return hasUnits && typeof cell === "number" && !["id", "offset", "number"].includes(word) ? amount(cell, word) : cell;
    };
    return { title, value, show };
  });
}

// A typed address may hold a function's short name, which only a loaded profile knows.
function pickedName() {
  return lastAnswers.get("profile")?.answer.pickedFunction()?.name ?? state.get("function");
}

const shortName = (name) => lastAnswers.get("profile")?.answer.byName.get(name)?.short ?? name;

const isPicked = (name) => name === pickedName();
