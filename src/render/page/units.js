// Numbers as the command line shows them.

// The multiples of each unit that has any, largest first.
const MULTIPLES = {
  bytes: [["EiB", 2 ** 60], ["PiB", 2 ** 50], ["TiB", 2 ** 40], ["GiB", 2 ** 30], ["MiB", 2 ** 20], ["KiB", 2 ** 10], ["B", 1]],
  milliseconds: [["d", 864e5], ["h", 36e5], ["min", 6e4], ["s", 1e3], ["ms", 1]],
  nanoseconds: [["ms", 1e6], ["µs", 1e3], ["ns", 1]],
};

// Rust rounds an exact tie to the even digit. With one decimal, a float can hold only the ties that
// end in .25 or .75, and with two those that end in .125, .375, .625 or .875.
const oneDecimal = (number) => (number % 1 === 0.25 ? number - 0.01 : number).toFixed(1);
const twoDecimals = (number) => (number % 0.5 === 0.125 ? number - 0.001 : number).toFixed(2);

function inUnit(value, unit) {
  if (value < 0) return `-${inUnit(-value, unit)}`;
  if (unit === "nanoseconds" && value >= 6e10) return inUnit(Math.floor(value / 1e6), "milliseconds");
  if (unit === "nanoseconds" && value >= 1e9) return `${twoDecimals(value / 1e9)} s`;
  const multiples = MULTIPLES[unit];
  if (!multiples) return value.toLocaleString("en");
  const [symbol, size] = multiples.find(([, size]) => value >= size) ?? multiples.at(-1);
  return `${size > 1 ? oneDecimal(value / size) : value} ${symbol}`;
}

// The unit of each measure. An answer in one that its profile named adds that.
const units = new Map(Object.entries(data.units));

const amount = (value, measure) => inUnit(value, units.get(measure));

const counted = (count, noun) => `${amount(count)} ${noun}${count === 1 ? "" : "s"}`;

const change = (value, measure) => (value > 0 ? "+" : "") + amount(value, measure);

// The command line computes two decimals, and shows one.
function percent(part, whole) {
  if (whole === 0) return "";
  return `${part < 0 ? "-" : ""}${oneDecimal(Math.round(((Math.abs(part) * 100) / whole) * 100) / 100)}%`;
}

const growth = (before, after) => (before === 0 ? (after > 0 ? "new" : "") : (after > before ? "+" : "") + percent(after - before, before));
