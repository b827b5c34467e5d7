//! Short names, call paths, and the files and lines of frames.

use serde_json::{Value, json};

use crate::samples::with_runs;
use crate::support::{Sandbox, heap_yaml, shop};

#[test]
fn short_names_are_what_top_prints() {
    let sandbox = with_runs(&[&heap_yaml(&[
        ("main>_ZN4Pool8allocateEm", "TotalSize: 300"),
        ("main>_ZNK5CacheIiE4findEPKc", "TotalSize: 200"),
        ("main>plain", "TotalSize: 100"),
    ])]);
    let top = sandbox.run("top").ok().stdout;
    let printed = top.lines().skip(2).map(|line| [line.split(' ').next().unwrap()]);
    let printed = json!(Vec::from_iter(printed));
    assert_eq!(printed, json!([["Pool::allocate"], ["Cache::find"], ["plain"]]));
    for query in [
        "short_owner FROM alloc_sites ORDER BY total_size DESC",
        "short_owner FROM measured_stacks WHERE measure = 'bytes' ORDER BY amount DESC",
        "short_name FROM function_costs WHERE owned_bytes > 0 ORDER BY owned_bytes DESC",
        "short_name FROM alloc_sites JOIN functions USING (function) ORDER BY total_size DESC",
        "short_name FROM alloc_sites JOIN stack_frames USING (stack_id) WHERE depth = 0 ORDER BY total_size DESC",
    ] {
        assert_eq!(sandbox.sql(&format!("SELECT {query}")), printed, "{query}");
    }
}

#[test]
fn a_path_has_one_id_whatever_its_lines_its_inlining_and_its_kind_of_run() {
    let sandbox = shop::history();
    // The second build inlines `Pool::allocate`. `search` allocates on two lines, which moved.
    let paths =
        "SELECT min(path), count(DISTINCT path), count(*) FROM stacks GROUP BY path_id ORDER BY 1";
    assert_eq!(
        sandbox.sql(paths),
        json!([
            ["main > load_catalog", 1, 1],
            ["main > load_catalog > Pool::allocate", 1, 2],
            ["main > serve > parse", 1, 1],
            ["main > serve > parse > Pool::allocate", 1, 2],
            ["main > serve > parse > parse", 1, 1],
            ["main > serve > parse > parse > Pool::allocate", 1, 2],
            ["main > serve > search", 1, 2 + 2 + 1],
            ["main > serve > suggest > Pool::allocate", 1, 1],
        ])
    );
    let unequal = "SELECT count(*) FROM measured_stacks m JOIN stacks s USING (stack_id)
                   WHERE (m.path_id, m.function, m.owner) IS NOT (s.path_id, s.function, s.owner)
                      OR depth <> (SELECT count(*) FROM measured_frames WHERE stack_id = s.stack_id)";
    assert_eq!(sandbox.value(unequal), 0);
}

#[test]
fn overloads_and_orders_are_different_paths() {
    let sites = ["a>b>_Z1fi", "a>b>_Z1fl", "b>a>_Z1fi", "a>_Z1fi", "a>a>b>_Z1fi"];
    let sandbox = with_runs(&[&heap_yaml(&sites.map(|path| (path, "TotalSize: 1")))]);
    assert_eq!(sandbox.value("SELECT count(DISTINCT path_id) FROM alloc_sites"), sites.len());
}

#[test]
fn paths_follow_a_name_that_is_revealed_later() {
    let named = heap_yaml(&[("main>_Z4loadv", "TotalSize: 1")]);
    let samples = "main:5:0\n 1: _Z4loadv:5\n  1: 5\n";
    let paths = "SELECT path_id, path FROM stacks WHERE depth = 2 ORDER BY stack_id";
    let known = with_runs(&[&named, samples]);
    let guid = known.value("SELECT guid FROM functions WHERE short_name = 'load'");

    let sandbox = Sandbox::new();
    sandbox.write("heap", named.replace("\"_Z4loadv\"", &format!("0x{}", guid.as_str().unwrap())));
    sandbox.write("samples", samples);
    sandbox.run("merge samples --use-md5 -o hashed").ok();
    sandbox.run("ingest heap hashed").ok();
    assert_ne!(sandbox.sql(paths), known.sql(paths));
    sandbox.write("names", heap_yaml(&[("_Z4loadv", "TotalSize: 1")]));
    sandbox.run("ingest names").ok();
    assert_eq!(sandbox.sql(paths), known.sql(paths));
    assert_eq!(sandbox.sql(paths)[1][1], "main > load");
    sandbox.run("verify").ok();
}

fn places(sandbox: &Sandbox, run: u32) -> Value {
    sandbox.sql(&format!(
        "SELECT short_owner, file, line, sum(total_size) FROM alloc_sites WHERE run_id = {run}
         GROUP BY 1, 2, 3 ORDER BY 2, 3"
    ))
}

#[test]
fn each_run_has_the_lines_of_its_own_build_and_they_follow_the_wrappers() {
    let sandbox = shop::history();
    let (header, source) = ("/src/pool.h", "/src/shop.cpp");
    let (catalog, parsing) = (100 * 4096, 100 * 2 * 64);
    assert_eq!(
        places(&sandbox, 2),
        json!([
            ["Pool::allocate", header, 4, catalog + parsing],
            ["search", source, 32, 100 * 256],
            ["search", source, 33, 100 * 16]
        ])
    );
    assert_eq!(
        places(&sandbox, 5),
        json!([
            ["Pool::allocate", header, 5, catalog + parsing + 100 * 1000],
            ["search", source, 33, 100 * 2 * 256],
            ["search", source, 34, 100 * 16]
        ])
    );
    let paths = "SELECT run_id, stack_id, path_id FROM alloc_sites ORDER BY 1, 2";
    let before = sandbox.sql(paths);
    sandbox.run("wrappers add Pool::allocate*").ok();
    assert_eq!(
        places(&sandbox, 5),
        json!([
            ["load_catalog", source, 17, catalog],
            ["parse", source, 28, parsing],
            ["search", source, 33, 100 * 2 * 256],
            ["search", source, 34, 100 * 16],
            ["suggest", source, 37, 100 * 1000]
        ])
    );
    assert_eq!(sandbox.sql(paths), before);
    sandbox.run("verify").ok();
}

#[test]
fn a_site_has_each_frame_once_with_its_place_in_that_build() {
    let sandbox = shop::history();
    let frames = |run| {
        sandbox.sql(&format!(
            "SELECT depth, short_name, module, f.file, f.line FROM alloc_sites JOIN site_frames f USING (run_id, stack_id)
             WHERE run_id = {run} AND stack_matches(stack_id, 'parse > parse') ORDER BY depth"
        ))
    };
    let expected = |[allocate, serve, main]: [u32; 3]| {
        json!([
            [0, "Pool::allocate", "shop", "/src/pool.h", allocate],
            [1, "parse", "shop", "/src/shop.cpp", 28],
            [2, "parse", "shop", "/src/shop.cpp", 27],
            [3, "serve", "shop", "/src/shop.cpp", serve],
            [4, "main", "shop", "/src/shop.cpp", main]
        ])
    };
    assert_eq!(frames(2), expected([4, 38, 45]));
    assert_eq!(frames(5), expected([5, 40, 48]));
    // Of each run of the first build, of the second, and of the CPU run.
    let depths = [3 + 4 + 5 + 3 + 3, 3 + 4 + 5 + 3 + 3 + 4, 2 + 3 + 4 + 3];
    assert_eq!(
        sandbox.value("SELECT count(*) FROM site_frames"),
        3 * depths[0] + 3 * depths[1] + depths[2]
    );
    // An import names no build.
    assert_eq!(
        sandbox.value("SELECT count(file) + count(line) FROM site_frames WHERE run_id = 7"),
        0
    );
}
