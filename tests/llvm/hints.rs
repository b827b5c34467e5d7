//! `hints` against what `opt` attaches.

use crate::support::Sandbox;
use crate::toolchain::*;

/// Each marked call's line and attribute, and each metadata entry's class and stack ids.
fn attached(ir: &str) -> Vec<String> {
    let node =
        |id: &str| ir.lines().find_map(|line| line.strip_prefix(&format!("{id} = "))).unwrap();
    let items = |id: &str| {
        node(id).trim_start_matches("!{").trim_end_matches('}').split(", ").collect::<Vec<_>>()
    };
    let after = |text: &str, key: &str| {
        text.split(key).nth(1).map(|rest| rest.split([',', ' ', ')']).next().unwrap().to_owned())
    };
    let mut found = Vec::new();
    for call in ir
        .replace("\n          to label", " to label")
        .lines()
        .filter(|line| line.starts_with(' ') && line.contains("@_Zn") && line.contains("!dbg"))
    {
        let attributes = node(&format!("attributes #{}", after(call, " #").unwrap()));
        let attribute = after(attributes, "\"memprof\"=").unwrap_or_default().replace('"', "");
        let column = after(node(&after(call, "!dbg ").unwrap()), "column: ").unwrap();
        for entry in after(call, "!memprof ").iter().flat_map(|list| items(list)).map(items) {
            found.push(format!(
                "{column} {attribute} {} {}",
                entry[1].trim_matches(['!', '"']),
                items(entry[0]).join(" ").replace("i64 ", "")
            ));
        }
        found.extend(
            (!call.contains("!memprof") && !attribute.is_empty())
                .then(|| format!("{column} {attribute}")),
        );
    }
    found.sort();
    found
}

#[track_caller]
fn assert_predicted(sandbox: &Sandbox, llvm: u32, name: &str, options: &str) -> usize {
    sandbox.run(&format!("export --indexed -o our.out --runs latest --for-llvm {llvm}")).ok();
    let rows = sandbox.rows(&format!("hints --runs latest --for-llvm {llvm} {options}"));
    let mut predicted: Vec<String> = rows
        .as_array()
        .unwrap()
        .iter()
        .filter_map(|row| {
            let [attribute, hint, ids] =
                [3, 4, 9].map(|column| row[column].as_str().unwrap_or_default());
            let entry = if ids.contains(' ') { format!(" {hint} {ids}") } else { String::new() };
            (!["none", "unhintable"].contains(&hint))
                .then(|| format!("{} {attribute}{entry}", row[2]))
        })
        .collect();
    predicted.sort();
    assert_eq!(
        predicted,
        attached(&apply_hints(sandbox, llvm, name, options)),
        "LLVM {llvm} {options}"
    );
    predicted.len()
}

#[test]
#[ignore = "needs LLVM"]
fn real_programs_get_the_predicted_hints() {
    let sandbox = workshop();
    sandbox.sh(&format!(
        "cp '{}' .; cat shapes.cpp other.cpp >whole.cpp",
        crate::support::project_file("src/cli/demo/library.cpp").display()
    ));
    for (name, arguments) in [("library", "64 10"), ("whole", ""), ("twins", "more")] {
        sandbox.sh(&format!("clang++-22 {DEBUG} {PROFILE} -pthread {name}.cpp -o app; MEMPROF_OPTIONS=log_path=stdout ./app {arguments} >app.raw"));
        sandbox.run("ingest app.raw --binary app").ok();
        emit_ir(&sandbox, 22, name);
        let thresholds = "--memprof-ave-lifetime-cold-threshold=0 \
                          --memprof-lifetime-access-density-cold-threshold=0.05";
        assert!(assert_predicted(&sandbox, 22, name, thresholds) > 1);
    }
}

#[test]
#[ignore = "needs LLVM"]
fn random_profiles_get_the_predicted_hints() {
    let sandbox = workshop();
    let mut random = fastrand::Rng::with_seed(6);
    for (llvm, options) in [
        (22, ""),
        (22, "--memprof-use-hot-hints"),
        (22, "--memprof-keep-all-not-cold-contexts"),
        (
            22,
            "--memprof-matching-cold-threshold=40 --memprof-lifetime-access-density-cold-threshold=0.06",
        ),
        (19, ""),
    ] {
        emit_ir(&sandbox, llvm, "hints");
        for _ in 0..6 {
            let mut yaml = "HeapProfileRecords:\n".to_owned();
            for _ in 0..random.usize(1..30) {
                let frame = |name: &str, column| {
                    format!(
                        "{{ Function: {name}, LineOffset: 0, Column: {column}, IsInlineFrame: false }}"
                    )
                };
                let leaf = ["_Z4idlev", "_Z4busyv"][random.usize(..2)];
                let callers: String = (0..random.usize(..5))
                    .map(|_| format!(", {}", frame("caller", random.u8(1..4))))
                    .collect();
                let (size, density) =
                    (random.u32(1..999), [0, 4, 5, 100_000, 100_001][random.usize(..5)]);
                yaml += &format!(
                    "- {{ GUID: {leaf}, AllocSites: [ {{ Callstack: [ {}{callers} ], MemInfoBlock: {{ AllocCount: 1, TotalSize: {size}, \
                     TotalLifetime: 200000, TotalLifetimeAccessDensity: {density} }} }} ] }}\n",
                    frame(leaf, 49)
                );
            }
            sandbox.write("random.yaml", yaml);
            sandbox.run("ingest random.yaml").ok();
            assert!(assert_predicted(&sandbox, llvm, "hints", options) > 0);
        }
    }
}

#[test]
#[ignore = "needs LLVM"]
fn the_guides_link_gives_each_context_its_hint() {
    let sandbox = workshop();
    record(&sandbox, 22, "user.cpp maker.cpp");
    sandbox.write(
        "allocator.cpp",
        "#include <cstdio>
        #include <cstdlib>
        enum class __hot_cold_t : unsigned char {};
        void *operator new[](size_t size, __hot_cold_t hint) { printf(\"%zu:%d \", size, int(hint)); return malloc(size); }",
    );
    let ran = sandbox.sh(&format!(
        "$MEMPROF ingest app.raw --binary app; $MEMPROF export --indexed -o app.memprofdata
        clang++-22 {DEBUG} -fmemory-profile-use=app.memprofdata -mllvm -memprof-ave-lifetime-cold-threshold=0 -flto=thin -c user.cpp maker.cpp
        clang++-22 -O2 -c allocator.cpp
        clang++-22 -O2 -flto=thin -fuse-ld=lld -Wl,-mllvm,-enable-memprof-context-disambiguation \
            -Wl,-mllvm,-supports-hot-cold-new -Wl,-mllvm,-optimize-hot-cold-new user.o maker.o allocator.o -o hinted
        ./hinted"
    ));
    assert_eq!(ran.stdout, "4096:1 64:128 ");
}
