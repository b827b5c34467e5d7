//! Profiles of time, goroutines and locks, against `go tool pprof` and Go's compiler.

use std::collections::BTreeMap;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::process::Stdio;

use crate::support::Sandbox;
use crate::toolchain::workshop;

/// The own and the inclusive amount of each function that has one.
type Amounts = BTreeMap<String, [u64; 2]>;

fn pprof(sandbox: &Sandbox, arguments: &str) -> String {
    sandbox.sh(&format!("go tool pprof -symbolize=none {arguments}")).stdout
}

/// Each is a name and a unit.
fn sample_types(sandbox: &Sandbox, file: &str) -> Vec<(String, String)> {
    let listing = pprof(sandbox, &format!("-raw {file}")).replace("[dflt]", "");
    let line = listing.lines().skip_while(|line| *line != "Samples:").nth(1).unwrap();
    let types = line.split_whitespace().map(|it| it.split_once('/').unwrap());
    types.map(|(name, unit)| (name.to_owned(), unit.to_owned())).collect()
}

fn by_pprof(sandbox: &Sandbox, (name, unit): &(String, String), arguments: &str) -> Amounts {
    let report = pprof(
        sandbox,
        &format!("-top -nodefraction=0 -unit={unit} -sample_index={name} {arguments}"),
    );
    let mut amounts = Amounts::new();
    for line in report.lines().skip_while(|line| !line.contains("flat%")).skip(1) {
        let line = line.trim_end_matches(" (inline)").trim_end_matches(" (partial-inline)");
        let words = Vec::from_iter(line.split_whitespace());
        let name = words[5..].join(" ").replace("<unknown>", "[unknown]");
        let name =
            name.strip_prefix("[[").map_or(name.clone(), |it| format!("[{}", &it[..it.len() - 1]));
        // A part that the compiler split off a function is that function.
        let sums = amounts.entry(name.trim_end_matches(".part.0").to_owned()).or_default();
        for (sum, word) in sums.iter_mut().zip([words[0], words[3]]) {
            *sum += word.trim_end_matches(char::is_alphabetic).parse::<u64>().unwrap();
        }
    }
    amounts.retain(|_, sums| *sums != [0, 0]);
    amounts
}

fn by_us(sandbox: &Sandbox, measure: &str) -> Amounts {
    let rows = sandbox.sql(&format!(
        "SELECT function, self, inclusive FROM measured_functions
         WHERE measure = '{measure}' AND inclusive > 0 AND function != '[no stack]'
           AND run_id = (SELECT max(run_id) FROM runs)"
    ));
    let rows: Vec<(String, u64, u64)> = serde_json::from_value(rows).unwrap();
    rows.into_iter()
        .map(|(name, own, inclusive)| (name.replace('\t', " "), [own, inclusive]))
        .collect()
}

#[track_caller]
fn assert_equal(ours: &Amounts, theirs: &Amounts, what: &str) {
    let only_in = |a: &Amounts, b: &Amounts| {
        Vec::from_iter(a.clone().into_iter().filter(|(name, sums)| b.get(name) != Some(sums)))
    };
    assert_eq!(only_in(ours, theirs), only_in(theirs, ours), "{what}");
    assert!(!ours.is_empty(), "{what}");
}

/// Ingests a file, and leaves its export as `exported`.
fn assert_as_in_pprof(sandbox: &Sandbox, file: &str) {
    sandbox.run(&format!("ingest {file}")).ok();
    let run_id = sandbox.value("SELECT max(run_id) FROM runs");
    sandbox.run(&format!("export --pprof --runs {run_id} -o exported")).ok();
    let is_heap = sandbox.value("SELECT kind FROM runs ORDER BY run_id DESC") == "heap";
    for sample_type in sample_types(sandbox, file) {
        let what = format!("{} of {file}", sample_type.0);
        let theirs = by_pprof(sandbox, &sample_type, file);
        if !is_heap {
            assert_equal(&by_us(sandbox, &sample_type.0), &theirs, &what);
            let mut exported = by_pprof(sandbox, &sample_type, "exported");
            exported.remove("[no stack]");
            assert_equal(&exported, &theirs, &format!("the export's {what}"));
            continue;
        }
        let measure = match &*sample_type.0 {
            "alloc_objects" => "allocs",
            "alloc_space" => "bytes",
            "inuse_space" | "space" => "live",
            _ => continue,
        };
        // A heap run keeps addresses without names apart, so only their sum compares.
        let total = |amounts: &Amounts| amounts.values().map(|[own, _]| own).sum::<u64>();
        assert_eq!(total(&by_us(sandbox, measure)), total(&theirs), "{what}");
    }
}

/// `PUBLIC_PROFILES` names a folder with the test profiles of Parca and pprof, in `parca/` and `pprof/`.
#[test]
#[ignore = "needs Go, and folders of profiles"]
fn outside_pprof_files_have_the_amounts_of_pprof() {
    let public = std::env::var_os("PUBLIC_PROFILES").expect("PUBLIC_PROFILES must name a folder");
    let folders = ["parca", "pprof"].map(|name| std::path::Path::new(&public).join(name));
    let entries = folders.iter().flat_map(|folder| std::fs::read_dir(folder).unwrap());
    let paths = Vec::from_iter(entries.map(|entry| entry.unwrap().path()));
    assert!(!paths.is_empty());
    for path in paths {
        let (sandbox, name) = (Sandbox::new(), path.file_name().unwrap().to_str().unwrap());
        sandbox.write(name, std::fs::read(&path).unwrap());
        assert_as_in_pprof(&sandbox, name);
    }
}

/// Builds the server, and saves each of its profiles under the name that it has there.
fn profile_server(sandbox: &Sandbox, go: &str, profiles: &[&str]) {
    sandbox.sh(&format!("CGO_ENABLED=0 {go} build -o server server.go"));
    let mut command = sandbox.command("./server");
    let mut server = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let address = BufReader::new(server.stdout.take().unwrap()).lines().next().unwrap().unwrap();
    for profile in profiles {
        let mut stream = TcpStream::connect(&address).unwrap();
        write!(stream, "GET /debug/pprof/{profile} HTTP/1.0\r\n\r\n").unwrap();
        let mut answer = Vec::new();
        stream.read_to_end(&mut answer).unwrap();
        let head = answer.windows(4).position(|bytes| bytes == b"\r\n\r\n").unwrap();
        sandbox.write(profile.split('?').next().unwrap(), &answer[head + 4..]);
    }
    assert!(server.wait().unwrap().success());
}

#[test]
#[ignore = "needs Go"]
fn a_servers_profiles_have_the_amounts_labels_and_lines_of_pprof() {
    let sandbox = workshop();
    profile_server(&sandbox, "go", &["profile?seconds=1", "goroutine", "mutex"]);
    for file in ["goroutine", "mutex", "profile"] {
        assert_as_in_pprof(&sandbox, file);
    }
    let cpu = ("cpu".to_owned(), "ns".to_owned());
    for view in ["-lines", "-tagfocus=route=/cart"] {
        let [ours, theirs] =
            ["exported", "profile"].map(|file| by_pprof(&sandbox, &cpu, &format!("{view} {file}")));
        let own_code = |mut amounts: Amounts| {
            amounts.retain(|name, _| name.starts_with("main."));
            amounts
        };
        assert_equal(&own_code(ours), &own_code(theirs), view);
    }
}

/// `GO_WITH_PGO` is the prefix of Go 1.21 or later.
#[test]
#[ignore = "needs a recent Go"]
fn the_compiler_of_go_finds_the_hot_call_in_an_export() {
    let go = std::env::var("GO_WITH_PGO").expect("GO_WITH_PGO must name a folder") + "/bin/go";
    let sandbox = workshop();
    profile_server(&sandbox, &go, &["profile?seconds=1"]);
    assert_as_in_pprof(&sandbox, "profile");
    let is_inlined = |profile: &str| {
        let compile = format!("CGO_ENABLED=0 {go} build -gcflags='-m {profile}' server.go");
        sandbox.sh(&compile).stderr.contains("inlining call to mix")
    };
    assert!(!is_inlined(""));
    assert!(is_inlined("-pgoprofile=exported"));
}

#[test]
#[ignore = "needs Go and gperftools"]
fn the_binary_names_a_cpu_profile_of_gperftools() {
    let sandbox = workshop();
    sandbox.sh("clang-22 -O1 -gdwarf-4 spinner.c -o app
                CPUPROFILE=cpu CPUPROFILE_FREQUENCY=250 LD_PRELOAD=libprofiler.so.0 ./app
                go tool pprof -symbolize=none -proto cpu >addresses");
    let cpu = ("cpu".to_owned(), "ns".to_owned());
    let theirs = by_pprof(&sandbox, &cpu, "-symbolize=local app cpu");
    for file in ["cpu", "addresses"] {
        sandbox.run(&format!("ingest {file}")).ok();
        let ours = by_us(&sandbox, "cpu");
        assert_eq!((ours["heavy"], ours["light"]), (theirs["heavy"], theirs["light"]), "{file}");
        assert!(ours["main"][1] >= ours["heavy"][1] + ours["light"][1]);
    }
}
