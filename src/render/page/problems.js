// Shows the library's errors and warnings in terms of the page's own controls.

// What a hint says, and what the page says in its place. The command line words an option as a
// flag, and the library as an item such as `Selection::add`.
const PAGE_WORDS = [
  [/^repeat \S+ to take either/, "join selectors with “or” to take either"],
  [/^add \S+ old=VALUE/, "choose earlier runs in the field “against”"],
  [/^add \S+ function=VALUE/, "pick a function in another view, or fill in the field “function”"],
  [/^add \S+ (\w+)=VALUE/, "fill in the field “$1”"],
  [/^(give one as an argument|pass a statement).*/, "type one in the editor"],
  [/^send a JSON object of at most/, "shorten the text to"],
  [/; exports with .*/, ""],
  [/`memprof-db runs`/g, "History"],
  [/`memprof-db sql \.schema` lists the views.*/, "“Views” lists the views and their columns"],
  [/`memprof-db query` lists them/, "the menu “Named query” lists them"],
  [/`memprof-db top --measure live`|a ranking by `Measure::Live`/g, "Top with the measure “live”"],
  [/`memprof-db top --by file`|a ranking by `Charge::File`/g, "Top by file"],
  [/`trend` and `query leaks`/g, "History and the named query “leaks”"],
  [/--measure|`Measure`/g, "the menu “Measure”"],
  [/--runs|`Selection::add`/g, "the field “Runs”"],
  [/--tag\b/g, "the menu “Tag”"],
];

const pageHint = (hint) => PAGE_WORDS.reduce((text, [theirs, ours]) => text.replace(theirs, ours), hint ?? "");

function problem({ message, hint, excerpt }) {
  const advice = pageHint(hint) && ` Hint: ${pageHint(hint)}.`;
  return element("div", { class: "problem", role: "alert" }, sentence(message) + advice, excerpt && element("pre", {}, excerpt));
}
