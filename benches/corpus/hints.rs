//! What hints give: one binary with the shim, whose hints are turned on and off in alternation.

use std::path::{Path, PathBuf};
use std::process::Command;

use crate::cppcheck::OPTIONS;
use crate::measure::{Bench, OURS};
use crate::touched::touched_bytes;

const ROUNDS: usize = 5;
const MODES: [(&str, &str); 2] = [("without hints", "1"), ("with hints", "0")];

/// Its scripts run in a folder of its own, where `$CXX` is clang.
struct Program<'a> {
    name: &'a str,
    allocator: &'a str,
    /// Makes `app`, compiling with `$FLAGS` and linking with `$FLAGS $LIBS`.
    build: &'a str,
    training: &'a str,
    /// The arguments for the measured work, which is not that of the training.
    arguments: &'a str,
}

/// The script that builds one source file of this project.
fn one_file(path: &str) -> String {
    format!("$CXX -O2 -std=c++20 -w $FLAGS '{}/{path}' $LIBS -o app", env!("CARGO_MANIFEST_DIR"))
}

pub fn mixed() {
    for allocator in ["jemalloc", "mimalloc"] {
        measure(&Program {
            name: "mixed",
            allocator,
            build: &one_file("examples/cmake/app.cpp"),
            training: "1000 10000",
            arguments: "100000 2000",
        });
    }
}

pub fn roads() {
    measure(&Program {
        name: "roads",
        allocator: "jemalloc",
        build: &one_file("benches/corpus/roads.cpp"),
        training: "100 2500",
        arguments: "300 100",
    });
}

pub fn catalogue() {
    measure(&Program {
        name: "catalogue",
        allocator: "jemalloc",
        build: &one_file("benches/corpus/catalogue.cpp"),
        training: "3000 12000",
        arguments: "40000 500",
    });
}

pub fn cppcheck() {
    measure(&Program {
        name: "cppcheck",
        allocator: "jemalloc",
        build: &format!(
            "cp -r '{}/src/.' .; make -s clean
             make -sj2 CXXFLAGS=\"-O2 -DNDEBUG -w $FLAGS\" LIBS=\"$LIBS\" RDYNAMIC= cppcheck; mv cppcheck app",
            folder_in("MEMPROF_CORPUS").display()
        ),
        training: &format!("{OPTIONS} lib/checkautovariables.cpp"),
        arguments: &format!("{OPTIONS} lib/tokenlist.cpp"),
    });
}

pub fn leveldb() {
    let work = "--db=store --cache_size=67108864 --benchmarks=fillrandom,readrandom";
    measure(&Program {
        name: "leveldb",
        allocator: "jemalloc",
        build: &format!(
            "cp -rT '{}' leveldb
             ls leveldb/{{db,table,util}}/*.cc leveldb/benchmarks/db_bench.cc |
             grep -v '_test\\|windows\\|leveldbutil' |
             xargs -P2 -n5 $CXX -O2 -std=c++20 -w -DNDEBUG -DLEVELDB_PLATFORM_POSIX -Ileveldb -Ileveldb/include $FLAGS -c
             $CXX -O2 $FLAGS *.o -lgtest $LIBS -o app",
            folder_in("LEVELDB_SOURCES").display()
        ),
        training: &format!("{work} --num=200000"),
        arguments: &format!("{work},readseq --num=400000"),
    });
}

fn folder_in(variable: &str) -> PathBuf {
    let folder =
        std::env::var_os(variable).unwrap_or_else(|| panic!("{variable} must name a folder"));
    Path::new(&folder).canonicalize().unwrap()
}

/// Returns the folder of the hinted program. Building takes minutes, so it is kept for later runs.
fn build(program: &Program<'_>) -> PathBuf {
    let Program { name, allocator, build, training, .. } = program;
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("hints/{name}-{allocator}"));
    if folder.join("hinted").exists() {
        return folder;
    }
    let script = format!(
        "export MEMPROF_DB=$PWD/memprof.db; rm -f memprof.db*
         FLAGS=$($OURS flags record); LIBS=
         {build}
         $OURS record -- ./app {training} >/dev/null
         $OURS export --indexed -o profile
         $OURS hints 2>&1 >/dev/null | tail -n 1 >predicted
         $OURS shim --allocator {allocator} -o shim.cpp; $CXX -O2 -c shim.cpp -o shim
         FLAGS=$($OURS flags use --lto --profile profile); LIBS='shim -l{allocator}'
         {build}
         mv app hinted"
    );
    std::fs::create_dir_all(&folder).unwrap();
    let mut bash = Command::new("bash");
    bash.args(["-ec", &script]).current_dir(&folder);
    assert!(
        bash.env("OURS", OURS).env("CXX", "clang++-22").status().unwrap().success(),
        "{script}"
    );
    folder
}

fn measure(program: &Program<'_>) {
    let folder = build(program);
    let bench = Bench::new();
    let command = |arguments: &str, variable: &str, value: &str| {
        let mut command = Command::new("./hinted");
        command.args(arguments.split(' ')).current_dir(&folder).env(variable, value);
        command
    };
    println!("\n{} with {}", program.name, program.allocator);
    print!("  {}", std::fs::read_to_string(folder.join("predicted")).unwrap());
    let report = command(program.training, "MEMPROF_SHIM_REPORT", "1").output().unwrap().stderr;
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
            let mut watched = command(program.arguments, "MEMPROF_SHIM_OFF", off);
            figures.touched.push(touched_bytes(&mut watched) / 1e6);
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
