//! Folded stacks, and the report's data.

use crate::analysis::history;
use crate::samples::{NESTED, with_runs};
use crate::support::raw::Raw;
use crate::support::{Sandbox, heap_yaml, page};

#[test]
fn folded_stacks_add_up_to_the_total() {
    let folded = history().run("export --folded --runs 1 --weighted-runs 2,2").ok().stdout;
    assert_eq!(
        folded,
        "main;load;parse 2450\nmain;old 150\nmain;save;parse 600\nmain;walk;walk;xmalloc 3000\n"
    );
    assert_eq!(
        with_runs(&[NESTED]).run("export --folded").ok().stdout,
        "main 400\nmain;inl() 400\nmain;inl();main 100\n"
    );
    assert_eq!(
        with_runs(&[&heap_yaml(&[("a;b\nc", "TotalSize: 1")])]).run("export --folded").ok().stdout,
        "a,b c 1\n"
    );

    let sandbox = Sandbox::with_library();
    let mut raw = Raw::parse(&sandbox.read("monday")).only(48 * 64);
    raw.contexts[0].addresses.truncate(1);
    sandbox.write("raw", raw.encode());
    sandbox.run("ingest raw --binary library").ok();
    assert_eq!(sandbox.run("export --folded").ok().stdout, "[unknown] 3072\n");
}

#[test]
fn the_report_keeps_small_frames_and_keeps_names_inert() {
    let sandbox = with_runs(&[&heap_yaml(&[
        ("main></script <!--", "TotalSize: 9000000"),
        ("main>tiny", "TotalSize: 3"),
    ])]);
    let page = sandbox.run("report -o -").ok().stdout;
    assert_eq!((page.matches("</script").count(), page.matches("<!--").count()), (2, 0));
    assert_eq!(page::stack_sums(&page::profile(&page)), [[0, 3], [0, 9_000_000]]);
}
