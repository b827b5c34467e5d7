//! What hints give: one binary with the shim, whose hints are turned on and off in alternation.

use std::path::{Path, PathBuf};
use std::process::Command;

use crate::measure::{Bench, OURS};
use crate::touched::touched_bytes;

const ROUNDS: usize = 5;
const MODES: [(&str, &str); 2] = [("without hints", "1"), ("with hints", "0")];

/// Its scripts run in a folder of its own, where `$OURS` is this project and `$CXX` is clang.
struct Program<'a> {
    name: &'a str,
    allocator: &'a str,
    /// Leaves runs in the warehouse.
    train: &'a str,
    /// Makes `hinted` with `$USE`, and links `$SHIM` into it.
    build: &'a str,
    /// For the measured work, which is not that of the training.
    arguments: &'a str,
}

pub fn mixed() {
    let source = concat!(env!("CARGO_MANIFEST_DIR"), "/examples/cmake/app.cpp");
    for allocator in ["jemalloc", "mimalloc"] {
        measure(&Program {
            name: "mixed",
            allocator,
            train: &format!(
                "$CXX -O2 $($OURS flags record) '{source}' -o app; $OURS record -- ./app 1000 10000"
            ),
            build: &format!("$CXX -O2 $USE '{source}' $SHIM -o hinted"),
            arguments: "100000 300",
        });
    }
}

pub fn cppcheck() {
    let corpus = folder_in("MEMPROF_CORPUS");
    let corpus = corpus.display();
    measure(&Program {
        name: "cppcheck",
        allocator: "jemalloc",
        train: &format!("$OURS ingest '{corpus}'/runs/0[12]-* --binary '{corpus}/cppcheck'"),
        build: &format!(
            "cp -r '{corpus}/src/.' .; make -s clean
             make -sj2 CXXFLAGS=\"-O2 -DNDEBUG -w $USE\" LIBS=\"$SHIM\" RDYNAMIC= cppcheck; mv cppcheck hinted"
        ),
        arguments: "-q --enable=all --inconclusive --max-configs=1 --output-file=/dev/null lib/tokenlist.cpp",
    });
}

pub fn leveldb() {
    let sources = folder_in("LEVELDB_SOURCES");
    let compile = |flags: &str, output: &str| {
        format!(
            "ls leveldb/{{db,table,util}}/*.cc leveldb/benchmarks/db_bench.cc |
             grep -v '_test\\|windows\\|leveldbutil' |
             xargs -P2 -n5 $CXX -O2 -DNDEBUG -DLEVELDB_PLATFORM_POSIX -Ileveldb -Ileveldb/include {flags} -c
             $CXX -O2 {flags} $(ls *.o | grep -v shim) -lgtest {output}"
        )
    };
    let work = "--db=store --cache_size=67108864 --benchmarks=fillrandom";
    measure(&Program {
        name: "leveldb",
        allocator: "jemalloc",
        train: &format!(
            "cp -rT '{}' leveldb; {}
             MEMPROF_OPTIONS=fast_unwind_on_malloc=1 $OURS record -- ./app {work},readrandom --num=200000",
            sources.display(),
            compile("$($OURS flags record)", "-o app")
        ),
        build: &compile("$USE", "$SHIM -o hinted"),
        arguments: &format!("{work},readrandom,readseq --num=400000"),
    });
}

fn folder_in(variable: &str) -> PathBuf {
    let folder =
        std::env::var_os(variable).unwrap_or_else(|| panic!("{variable} must name a folder"));
    Path::new(&folder).canonicalize().unwrap()
}

/// Returns the folder of the hinted program. Building takes minutes, so it is kept for later runs.
fn build(program: &Program<'_>) -> PathBuf {
    let Program { name, allocator, train, build, .. } = program;
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("hints/{name}-{allocator}"));
    if folder.join("hinted").exists() {
        return folder;
    }
    let script = format!(
        "rm -f memprof.db*; {train}
         $OURS export --indexed -o profile
         $OURS hints --suggest >suggested
         USE=$($OURS flags use --lto --profile profile $(sed -n 's/.*PROFILE//p' suggested))
         $OURS shim --allocator {allocator} -o shim.cpp; $CXX -O2 -c shim.cpp; SHIM='shim.o -l{allocator}'
         {build}"
    );
    std::fs::create_dir_all(&folder).unwrap();
    let mut bash = Command::new("bash");
    bash.args(["-ec", &script]).current_dir(&folder).env_remove("MEMPROF_DB");
    assert!(
        bash.env("OURS", OURS).env("CXX", "clang++-22").status().unwrap().success(),
        "{script}"
    );
    folder
}

fn measure(program: &Program<'_>) {
    let folder = build(program);
    let bench = Bench::new();
    let command = |variable: &str, value: &str| {
        let mut command = Command::new("./hinted");
        command.args(program.arguments.split(' ')).current_dir(&folder).env(variable, value);
        command
    };
    println!("\n{} with {}", program.name, program.allocator);
    println!("{}", std::fs::read_to_string(folder.join("suggested")).unwrap());
    let report = command("MEMPROF_SHIM_REPORT", "1").output().unwrap().stderr;
    for line in String::from_utf8_lossy(&report).lines().filter(|line| line.starts_with("memprof"))
    {
        println!("  {line}");
    }

    let mut figures = MODES.map(|_| Figures::default());
    for _ in 0..ROUNDS {
        for ((_, off), figures) in MODES.iter().zip(&mut figures) {
            let cost = bench.run(&format!(
                "env -C '{}' MEMPROF_SHIM_OFF={off} ./hinted {}",
                folder.display(),
                program.arguments
            ));
            figures.seconds.push(cost.seconds);
            figures.resident.push(cost.peak_bytes / 1e6);
            figures.touched.push(touched_bytes(&mut command("MEMPROF_SHIM_OFF", off)) / 1e6);
        }
    }
    for ((mode, _), Figures { touched, resident, seconds }) in MODES.iter().zip(&figures) {
        let [touched, resident, seconds] =
            [touched, resident, seconds].map(|values| spread(values));
        println!("  {mode:<14} touched {touched} MB, resident {resident} MB, {seconds} s");
    }
    let [without, with] = figures;
    println!(
        "  with hints: {:.2} times the touched memory, {:.2} times the resident, {:.2} times the time",
        median(&with.touched) / median(&without.touched),
        median(&with.resident) / median(&without.resident),
        median(&with.seconds) / median(&without.seconds),
    );
}

/// A value for each round.
#[derive(Default)]
struct Figures {
    touched: Vec<f64>,
    resident: Vec<f64>,
    seconds: Vec<f64>,
}

fn median(values: &[f64]) -> f64 {
    let mut sorted = values.to_vec();
    sorted.sort_by(f64::total_cmp);
    sorted[sorted.len() / 2]
}

fn spread(values: &[f64]) -> String {
    let least = values.iter().copied().fold(f64::INFINITY, f64::min);
    let most = values.iter().copied().fold(0.0, f64::max);
    format!("{:.2} ({least:.2} to {most:.2})", median(values))
}
