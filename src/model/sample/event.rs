//! What perf counted to take a sample, and which spellings name the same thing.

use std::fmt;

/// The measure that Go's two profiles of waiting share.
pub const DELAY: &str = "delay";
/// The events that tell those apart. The first charges a wait to the holder of the lock, and the
/// second to the waiter, so their sum would count it twice.
pub const WAITS: [&str; 2] = ["mutex", "block"];

/// The kernel's events of type 0 and type 1, in the order of their `config` numbers.
const HARDWARE: [&str; 10] = [
    "cycles",
    "instructions",
    "cache-references",
    "cache-misses",
    "branches",
    "branch-misses",
    "bus-cycles",
    "stalled-cycles-frontend",
    "stalled-cycles-backend",
    "ref-cycles",
];
const SOFTWARE: [&str; 9] = [
    "cpu-clock",
    "task-clock",
    "page-faults",
    "context-switches",
    "cpu-migrations",
    "minor-faults",
    "major-faults",
    "alignment-faults",
    "emulation-faults",
];
const ALIASES: [(&str, &str); 7] = [
    ("cpu-cycles", "cycles"),
    ("branch-instructions", "branches"),
    ("idle-cycles-frontend", "stalled-cycles-frontend"),
    ("idle-cycles-backend", "stalled-cycles-backend"),
    ("faults", "page-faults"),
    ("cs", "context-switches"),
    ("migrations", "cpu-migrations"),
];

/// The terms of `PMU/TERMS/` that say how to sample, and not what to count.
const SETTINGS: [&str; 14] = [
    "period",
    "freq",
    "time",
    "call-graph",
    "stack-size",
    "max-stack",
    "branch_type",
    "inherit",
    "no-inherit",
    "overwrite",
    "no-overwrite",
    "aux-output",
    "aux-sample-size",
    "nr",
];
const MODIFIERS: &str = "ukhIGHpPSDWebRX";
/// The modifiers that limit what is counted: to user code, the kernel, a hypervisor, or a guest.
const SCOPES: &str = "ukhG";

/// One event of a recording.
#[derive(Clone, Debug, Default)]
pub struct Event {
    /// As the recording spells it.
    pub name: String,
    pub rate: Option<Rate>,
    /// How its samples got their callers: `fp`, `dwarf`, `lbr` or `none`.
    pub unwinder: Option<&'static str>,
}

/// How often an event was sampled.
#[derive(Clone, Copy, Debug)]
pub enum Rate {
    Hertz(u64),
    /// One sample for this many events.
    Period(u64),
}

impl fmt::Display for Rate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Hertz(hertz) => write!(f, "{hertz}Hz"),
            Self::Period(period) => write!(f, "1/{period}"),
        }
    }
}

/// The name of an event that is known only by the `type` and `config` of its `perf_event_attr`.
pub fn name_of_config(kind: u32, config: u64) -> String {
    const RAW: u32 = 4;
    let known = match kind {
        // The upper half names the sort of core, where a CPU has several.
        0 => HARDWARE.get(config as u32 as usize),
        1 => SOFTWARE.get(config as usize),
        _ => None,
    };
    match known {
        Some(name) => (*name).to_owned(),
        None if kind == RAW => format!("r{config:x}"),
        None => format!("type{kind}/config={config:#x}/"),
    }
}

/// What an event counts. Its rate, its precision and its spelling are no part of that.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct EventIdentity {
    /// Such as `cycles`, or `cpu/event=0xc0,umask=0x1/`.
    pub counter: String,
    /// Those of [`SCOPES`] that it has. Empty if it counts everywhere.
    pub scope: String,
}

impl EventIdentity {
    /// Reads `NAME:MODIFIERS`, `NAME/TERMS/MODIFIERS` or `PMU/TERMS/MODIFIERS`.
    pub fn of(name: &str) -> Self {
        let (name, mut modifiers) = split_modifiers(name);
        let counter = match name.split_once('/').zip(name.rsplit_once('/')) {
            Some(((pmu, rest), (_, last))) if rest.contains('/') => {
                // Some versions of perf put the modifiers inside, as in `cpu_core/cycles:u/`.
                let (terms, inner) = split_modifiers(&rest[..rest.len() - last.len() - 1]);
                modifiers = format!("{modifiers}{inner}{last}");
                counter_of(pmu, terms)
            }
            _ => usual_name(name),
        };
        let scope = String::from_iter(SCOPES.chars().filter(|it| modifiers.contains(*it)));
        let is_everywhere = ["uk", "ukh"].contains(&scope.as_str());
        Self { counter, scope: if is_everywhere { String::new() } else { scope } }
    }

    pub fn is_clock(&self) -> bool {
        self.counts_nanoseconds() || self.counter == "cycles"
    }

    pub fn counts_nanoseconds(&self) -> bool {
        ["cpu-clock", "task-clock"].contains(&self.counter.as_str())
    }
}

/// As `perf record -e` takes it.
impl fmt::Display for EventIdentity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let needs_colon = !self.scope.is_empty() && !self.counter.ends_with('/');
        write!(f, "{}{}{}", self.counter, if needs_colon { ":" } else { "" }, self.scope)
    }
}

/// The PMU of an event such as `cpu_atom/cycles/`. A CPU has one for each sort of core.
pub fn core_of(name: &str) -> Option<&str> {
    let (pmu, _) = name.split_once('/')?;
    is_core(pmu).then_some(pmu)
}

/// Removes the scope from an identity's text: `cycles:u` gives `cycles`.
pub fn without_scope(identity: &str) -> &str {
    let stem = identity.trim_end_matches(|letter| SCOPES.contains(letter));
    if stem.ends_with('/') { stem } else { stem.strip_suffix(':').unwrap_or(identity) }
}

fn is_core(pmu: &str) -> bool {
    pmu == "cpu" || ["cpu_", "armv", "apple_"].iter().any(|prefix| pmu.starts_with(prefix))
}

fn split_modifiers(name: &str) -> (&str, String) {
    match name.rsplit_once(':') {
        Some((stem, tail)) if tail.chars().all(|letter| MODIFIERS.contains(letter)) => {
            (stem, tail.to_owned())
        }
        _ => (name, String::new()),
    }
}

fn usual_name(name: &str) -> String {
    if let Some(config) = name.strip_prefix('r').and_then(|it| u64::from_str_radix(it, 16).ok()) {
        return format!("r{config:x}");
    }
    ALIASES.iter().find(|(alias, _)| *alias == name).map_or(name, |(_, usual)| usual).to_owned()
}

fn number(text: &str) -> Option<u64> {
    text.strip_prefix("0x").map_or(text.parse(), |digits| u64::from_str_radix(digits, 16)).ok()
}

fn counter_of(pmu: &str, terms: &str) -> String {
    let terms = terms.split(',').filter(|term| !term.is_empty());
    let terms = terms.map(|term| term.split_once('=').unwrap_or((term, "")));
    let mut terms = Vec::from_iter(terms.filter(|(key, _)| !SETTINGS.contains(key)));
    terms.sort_unstable();
    match terms[..] {
        [] => return usual_name(pmu),
        [(name, "")] if is_core(pmu) || pmu == "software" => return usual_name(name),
        [("config", value)] if pmu == "software" => {
            if let Some(config) = number(value) {
                return name_of_config(1, config);
            }
        }
        _ => {}
    }
    let spell = |(key, value): (&str, &str)| match number(value) {
        Some(value) => format!("{key}={value:#x}"),
        None if value.is_empty() => key.to_owned(),
        None => format!("{key}={value}"),
    };
    format!("{pmu}/{}/", Vec::from_iter(terms.into_iter().map(spell)).join(","))
}

#[cfg(test)]
mod tests {
    use super::EventIdentity;

    #[test]
    fn an_identity_has_what_is_counted_and_where() {
        for (name, identity) in [
            ("cpu-clock:ppp", "cpu-clock"),
            ("cpu-clock/period=9/", "cpu-clock"),
            ("cpu-clock/period=9/u", "cpu-clock:u"),
            ("cpu-cycles:kuH", "cycles"),
            ("cpu_atom/cycles/P", "cycles"),
            ("cpu_core/cycles:Pu/", "cycles:u"),
            ("software/config=2,period=1/", "page-faults"),
            ("cpu/umask=1,period=7,event=0xC0/upp", "cpu/event=0xc0,umask=0x1/u"),
            ("cpu/event=0x3c/:k", "cpu/event=0x3c/k"),
            ("cpu/mem-loads,ldlat=30/P", "cpu/ldlat=0x1e,mem-loads/"),
            ("msr/tsc/", "msr/tsc/"),
            ("r00c0:u", "rc0:u"),
            ("sched:sched_switch", "sched:sched_switch"),
            ("mem:0x1000/8:w", "mem:0x1000/8:w"),
        ] {
            assert_eq!(EventIdentity::of(name).to_string(), identity);
            assert_eq!(EventIdentity::of(identity), EventIdentity::of(name));
            assert_eq!(super::without_scope(identity), EventIdentity::of(name).counter);
        }
    }
}
