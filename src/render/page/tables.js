// Tables that sort by the column whose heading is pressed.
{
  function show(column, value) {
    if (typeof value !== "number" || column === "line" || column.endsWith("_id")) return value ?? "";
    if (column === "share") return percent(value);
    if (column === "growth") return signed(value, percent);
    if (column === "change_amount") return signed(value);
    return column.endsWith("amount") ? amount(value) : amount(value, column);
  }

  for (const [title, { columns, rows }] of data.tables) {
    const used = [...columns.keys()].filter((index) => rows.some((row) => row[index] !== null));
    const kind = used.map((index) => (rows.some((row) => typeof row[index] === "number") ? "number" : ""));
    const body = element("tbody");
    const cells = (row) => used.map((index, at) => element("td", { class: kind[at] }, show(columns[index], row[index])));
    const fill = () => body.replaceChildren(...rows.map((row) => element("tr", {}, ...cells(row))));

    const headings = used.map((index, at) => {
      const button = element("button", { type: "button" }, columns[index].replace("amount", data.measure).replaceAll("_", " "));
      const heading = element("th", { scope: "col", class: kind[at] }, button);
      button.onclick = () => {
        const descends = (heading.getAttribute("aria-sort") ?? (kind[at] ? "ascending" : "descending")) === "ascending";
        headings.forEach((other) => other.removeAttribute("aria-sort"));
        heading.setAttribute("aria-sort", descends ? "descending" : "ascending");
        const compare = (a, b) => (kind[at] ? a - b : String(a).localeCompare(b));
        rows.sort(({ [index]: a }, { [index]: b }) => (a === null) - (b === null) || (descends ? compare(b, a) : compare(a, b)));
        fill();
      };
      return heading;
    });
    fill();
    const table = element("table", {}, element("thead", {}, element("tr", {}, ...headings)), body);
    const content = rows.length ? element("div", { class: "scroll" }, table) : element("p", {}, "None.");
    document.querySelector("main").append(element("section", {}, element("h2", {}, title), content));
  }
}
