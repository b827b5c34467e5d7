//! One release build takes several profiles, which were recorded in another folder.

use crate::support::Sandbox;

const APP: &str = r#"
char *volatile sink;
extern "C" void in_c(void);
__attribute__((noinline)) static void in_file() { sink = new char[4096]; }
namespace { __attribute__((noinline)) void in_namespace() { sink = new char[2048]; } }
__attribute__((noinline)) void in_program() { sink = new char[1024]; }
int main() { in_file(); in_namespace(); in_program(); in_c(); }
"#;
const PART: &str = "
volatile int calls;
__attribute__((noinline)) static void in_c_file(void) { calls++; }
void in_c(void) { in_c_file(); calls++; }
";

/// `build` and `release` give clang absolute paths, as CMake does. `sample` stores samples for each
/// of the five functions `in_...`, under the symbols of the last build.
const SHELL: &str = r#"
export MEMPROF_DB=$PWD/memprof.db
flags() { $MEMPROF flags "$@" --clang clang++-22; }
build() { clang++-22 -O2 "$@" "$PWD/app.cpp" -x c "$PWD/part.c" -o app; }
record() { build "$@"; $MEMPROF record -- ./app >&2; }
sample() { printf '%s:1000:10\n 0: 1000\n' $(nm app | awk '/ [tT] .*in_(file|name|prog|c)/ { print $3 }') | $MEMPROF ingest - >&2; }
release() {
    use=$(flags use "$@" --memprof-ave-lifetime-cold-threshold=0)
    clang++-22 -O2 $use -S -emit-llvm "$PWD/app.cpp" -x c "$PWD/part.c"
}
"#;

fn checkouts() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.sh("mkdir runner release");
    for folder in ["runner", "release"] {
        sandbox.write(&format!("{folder}/app.cpp"), APP);
        sandbox.write(&format!("{folder}/part.c"), PART);
    }
    sandbox
}

/// How many of the functions `in_...` have an entry count above 0, and how many calls are cold.
fn arrived(sandbox: &Sandbox, folder: &str) -> (usize, usize) {
    let (mut counted, mut cold) = (0, 0);
    for file in ["app", "part"] {
        let ir = sandbox.text(&format!("{folder}/{file}.ll"));
        for line in ir.lines().filter(|line| line.starts_with("define") && line.contains("in_")) {
            let node = line.split_once("!prof ").and_then(|(_, rest)| rest.split(' ').next());
            let opening = format!("\n{} = !{{!\"function_entry_count\", i64 ", node.unwrap_or("?"));
            let count = ir.split_once(&opening).map_or("0", |(_, count)| count);
            counted += usize::from(!count.starts_with(['0', '-']));
        }
        let is_cold = |line: &&str| line.contains("hot_cold_t(") && line.contains(", i8 1)");
        cold += ir.lines().filter(is_cold).count();
    }
    (counted, cold)
}

const ALL: (usize, usize) = (5, 3);

#[test]
#[ignore = "needs LLVM"]
fn heap_hints_arrive_with_counters_or_samples_in_another_folder() {
    let sandbox = checkouts();
    sandbox.sh(&format!(
        "{SHELL} cd runner
         record $(flags record); $MEMPROF export --indexed -o ../heap
         record $(flags record --with counters); $MEMPROF export --indexed --runs kind=counter -o ../counters
         $MEMPROF export --indexed --runs kind=heap --with-instr ../counters -o ../both
         build $(flags record --with perf); sample; $MEMPROF export --extbinary --runs kind=sample -o ../samples"
    ));
    for files in ["../both", "../counters --profile ../heap", "../heap --profile ../samples"] {
        sandbox.sh(&format!("{SHELL} cd release; release --profile {files}")).without_warning();
        assert_eq!(arrived(&sandbox, "release"), ALL, "{files}");
    }
    let flags = |more: &str| sandbox.run(&format!("flags use --for-llvm 22 --profile both {more}"));
    flags("--profile samples").fails(&["counters of both", "samples of samples"]);
    flags("--profile heap").fails(&["both hold a heap profile"]);
}

#[test]
#[ignore = "needs LLVM"]
fn names_of_other_flags_are_followed_or_carried_over() {
    let sandbox = checkouts();
    let sh =
        |script: &str| sandbox.sh(&format!("{SHELL} u=-funique-internal-linkage-names; {script}"));
    sh("cd runner
        record $(flags record) $u; $MEMPROF export --indexed -o ../unique-heap
        record -fprofile-generate $u; $MEMPROF export --indexed --runs kind=counter -o ../unique-counters
        build $(flags record --with perf) $u; sample
        $MEMPROF export --extbinary --runs kind=sample -o ../unique-samples");
    for file in ["counters", "samples"] {
        sh(&format!("cd runner; release --profile ../unique-heap --profile ../unique-{file}"))
            .says(&["the same paths"]);
        assert_eq!(arrived(&sandbox, "runner"), ALL, "{file}");
    }

    sh("cd release; move='--undrift-to app --min-matched 100'
        build $(flags record --with counters); $MEMPROF export --indexed --runs kind=counter $move -o ../counters
        build $(flags record --with perf); $MEMPROF export --extbinary --runs kind=sample --undrift-to app -o ../samples
        $MEMPROF export --indexed --runs kind=heap $move -o ../heap");
    for file in ["counters", "samples"] {
        sh(&format!("cd release; release --profile ../heap --profile ../{file}")).without_warning();
        assert_eq!(arrived(&sandbox, "release"), ALL, "{file}");
    }
    sandbox
        .run("flags use --for-llvm 22 --profile heap --profile unique-samples")
        .fails(&["no build fits both", "--undrift-to"]);
}

#[test]
#[ignore = "needs LLVM and perf"]
fn static_functions_of_one_name_keep_their_counts_and_are_named_if_they_share_samples() {
    let sandbox = Sandbox::new();
    let twin = "__attribute__((noinline)) static void twin(void)";
    sandbox.write(
        "a.c",
        format!("volatile long n; {twin} {{ n++; }} void b(void); int main() {{ twin(); b(); }}"),
    );
    sandbox.write("b.c", format!("extern volatile long n; {twin} {{ while (n < 200000000) n++; }} void b(void) {{ twin(); twin(); }}"));
    let record = |with: &str| {
        sandbox.sh(&format!(
            "clang-22 -O2 $($MEMPROF flags record --with {with} --for-llvm 22) a.c b.c -o app
             $MEMPROF record --with {with} -- ./app"
        ))
    };
    record("perf").says(&["several static functions called twin"]);
    sandbox.sh("sed -i s/200000000/9/ b.c");
    record("counters");
    sandbox.sh(
        "$MEMPROF export --indexed --runs kind=counter -o counters
         clang-22 -O2 $($MEMPROF flags use --profile counters --for-llvm 22) -S -emit-llvm a.c b.c",
    );
    assert!(!sandbox.text("a.ll").contains("entry_count\", i64 2}"));
    assert!(sandbox.text("b.ll").contains("entry_count\", i64 2}"));
}

#[test]
#[ignore = "needs rustc and gcc"]
fn other_compilers_get_what_they_take() {
    let sandbox = Sandbox::new();
    for command in [
        "$MEMPROF flags record --clang g++",
        "CXX='env g++ -m64' $MEMPROF flags link",
        "CXX= CC=gcc $MEMPROF flags record",
    ] {
        sandbox.sh(&format!("! {command}")).says(&["is gcc", "-fprofile-generate"]);
    }

    sandbox.write(
        "app.rs",
        "#[inline(never)] fn work(n: u64) -> u64 { (0..n).map(std::hint::black_box).sum() }
         fn main() { println!(\"{}\", work(std::hint::black_box(9))); }",
    );
    // The second build has the compiler's own mangling.
    for recording in ["$($MEMPROF flags record --rust --with perf)", "-g"] {
        sandbox.sh(&format!(
            r#"rustc -O {recording} app.rs -o app
               printf '%s:1000:10\n 0: 1000\n' $(nm app | awk '/3app4work/ {{ print $3 }}') >samples
               export RUSTC_BOOTSTRAP=1
               rustc -O $($MEMPROF flags use --rust --profile samples) --emit=llvm-ir app.rs
               grep -q '"function_entry_count", i64 [1-9]' app.ll"#
        ));
    }
}
