// Numbers as the command line shows them.

// The multiples of each unit that has any, largest first.
const MULTIPLES = {
  bytes: [["EiB", 2 ** 60], ["PiB", 2 ** 50], ["TiB", 2 ** 40], ["GiB", 2 ** 30], ["MiB", 2 ** 20], ["KiB", 2 ** 10], ["B", 1]],
  milliseconds: [["d", 864e5], ["h", 36e5], ["min", 6e4], ["s", 1e3], ["ms", 1]],
};

// Rust rounds an exact tie to the even digit. The only ties that a float can hold end in .25 or .75.
const oneDecimal = (number) => (number % 1 === 0.25 ? number - 0.01 : number).toFixed(1);

function amount(value, measure) {
  if (value < 0) return `-${amount(-value, measure)}`;
  const multiples = MULTIPLES[data.units[measure]];
  if (!multiples) return value.toLocaleString("en");
  const [unit, size] = multiples.find(([, size]) => value >= size) ?? multiples.at(-1);
  return `${size > 1 ? oneDecimal(value / size) : value} ${unit}`;
}

const change = (value, measure) => (value > 0 ? "+" : "") + amount(value, measure);

// The command line computes two decimals, and shows one.
function percent(part, whole) {
  if (whole === 0) return "";
  return `${part < 0 ? "-" : ""}${oneDecimal(Math.round(((Math.abs(part) * 100) / whole) * 100) / 100)}%`;
}

const growth = (before, after) => (before === 0 ? (after > 0 ? "new" : "") : (after > before ? "+" : "") + percent(after - before, before));
