//! perf's recordings of the binary in `stored_trace/`, with and without branch records.

mod amounts;
mod coarse;
mod data;
mod dwarf;
mod facts;
mod file;
mod generated;
mod modules;
mod places;
mod script;
mod stacks;

use object::Object;

use crate::support::{PROGRAM, Ran, Sandbox, finish};
use file::{KERNEL, Recording};

const APP: &[u8] = include_bytes!("../stored_trace/app");
/// Where the binary is loaded. Its addresses as linked are also its offsets.
const BASE: u64 = 0x7fad_dbfc_2000;
const PROCESS: u32 = 71;

/// In the loop of `leaf`, whose block has four instructions. `descend` calls it through `folded`.
const IN_LOOP: &[u64] = &[BASE + 0x220, BASE + 0x24a, BASE + 0x277];
/// In the first block of `descend`, which has three instructions, and called by itself.
const IN_RECURSION: &[u64] = &[BASE + 0x233, BASE + 0x242, BASE + 0x277];
/// The kernel has interrupted the first instruction of `descend`.
const IN_KERNEL: &[u64] = &[KERNEL + 0x140, KERNEL + 0x200, BASE + 0x230, BASE + 0x277];

/// Each stack, with its number of samples.
const SAMPLES: [(&[u64], usize); 3] = [(IN_LOOP, 6), (IN_RECURSION, 3), (IN_KERNEL, 1)];
const FOLDED: &str = "\
_start;descend;descend 3
_start;descend;fault;clear 1
_start;descend;folded(int);leaf 6
";

fn build_id() -> Vec<u8> {
    object::File::parse(APP).unwrap().build_id().unwrap().unwrap().to_vec()
}

/// The mappings, and no samples yet.
fn started(events: &[&'static str]) -> Recording {
    let mut recording = Recording::of(events);
    recording.map_kernel();
    recording.map(PROCESS, BASE, "/opt/app");
    recording.identify("/opt/app", &build_id());
    recording
}

fn add_samples(recording: &mut Recording, event: u64) {
    for (stack, count) in SAMPLES {
        (0..count).for_each(|_| recording.sample(event, PROCESS, stack, &[]));
    }
}

fn recorded() -> Recording {
    let mut recording = started(&["cpu-clock"]);
    add_samples(&mut recording, 0);
    recording
}

fn in_cache(id: &[u8], name: &str) -> String {
    format!("cache/.build-id/{}/{}/{name}", hex::encode(&id[..1]), hex::encode(&id[1..]))
}

/// With the binary, and with perf's copy of the symbols of a kernel that was loaded elsewhere.
fn workplace() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("app", APP);
    sandbox.write(
        &in_cache(&file::KERNEL_ID, "kallsyms"),
        "ffffffff92000000 T _text\nffffffff92000100 t clear.part.0\n\
         ffffffff92000180 T fault\nffffffff92000200 T next\n",
    );
    sandbox
}

fn ingest(sandbox: &Sandbox, content: impl AsRef<[u8]>, flags: &str) -> Ran {
    sandbox.write("recording", content);
    let mut command = sandbox.command(PROGRAM);
    command.env("PERF_BUILDID_DIR", sandbox.path("cache"));
    finish(command.args(["ingest", "--again", "recording"]).args(flags.split_whitespace()), b"")
}

/// The stacks of the latest run, with their samples.
fn folded(sandbox: &Sandbox) -> String {
    let stacks = sandbox.run("export --folded --measure samples --runs latest").ok().stdout;
    let mut lines = Vec::from_iter(stacks.split_inclusive('\n'));
    lines.sort_unstable();
    lines.concat()
}
