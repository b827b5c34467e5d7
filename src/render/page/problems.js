// Shows the library's errors and warnings in terms of the page's own controls.

// What the library says, and what the page says in its place.
const PAGE_WORDS = [
  [/^repeat `Selection::add`.*/, "join selectors with “or” to take either"],
  [/^add `Arguments::set` old=VALUE/, "choose earlier runs in the field “against”"],
  [/^add `Arguments::set` function=VALUE/, "pick a function in another view, or fill in the field “function”"],
  [/^add `Arguments::set` (\w+)=VALUE/, "fill in the field “$1”"],
  [/^pass a statement to `Session::sql`/, "type one in the editor"],
  [/^send a JSON object of at most/, "shorten the text to"],
  [/`memprof-db runs`/g, "History"],
  [/a ranking by `Measure::Live`/g, "Top with the measure “live”"],
  [/a ranking by `Charge::File`/g, "Top by file"],
  [/`trend` and `query leaks`/g, "History and the named query “leaks”"],
  [/`Measure`/g, "the menu “Measure”"],
  [/`Report::source_folders`/g, "--source-dir"],
  [/`TableFormat::Csv`/g, "`memprof-db sql`"],
];

// A hint that still names an option of the library is about something that the page cannot do.
function pageHint(hint) {
  const reworded = PAGE_WORDS.reduce((text, [library, page]) => text.replace(library, page), hint ?? "");
  return /`[A-Z]\w+::\w+`/.test(reworded) ? "" : reworded;
}

function problem({ message, hint, excerpt }) {
  const advice = pageHint(hint) && ` Hint: ${pageHint(hint)}.`;
  return element("div", { class: "problem", role: "alert" }, sentence(message) + advice, excerpt && element("pre", {}, excerpt));
}
