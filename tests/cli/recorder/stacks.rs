//! Stacks are whole, and their frames are in the right module.

use serde_json::json;

use super::{CC, build, leaks, record};
use crate::support::Sandbox;

/// The functions of the stack whose block has this size, from the leaf.
fn stack(sandbox: &Sandbox, size: u32) -> Vec<String> {
    let rows = sandbox.sql(&format!(
        "SELECT f.function FROM alloc_sites s JOIN stack_frames f USING (stack_id)
         WHERE total_size = {size} ORDER BY depth"
    ));
    rows.as_array().unwrap().iter().map(|row| row[0].as_str().unwrap().to_owned()).collect()
}

#[test]
fn stacks_are_whole_without_frame_pointers() {
    let sandbox = build("stacks");
    record(&sandbox, &["./stacks"]).ok().says(&["the recorder's"]);
    let source = sandbox.text("stacks.c");
    let own_frames = |size| {
        let mut frames = stack(&sandbox, size);
        frames.retain(|name| name == "main" || source.contains(&format!("OWNER void {name}(")));
        frames.join(" ")
    };
    assert_eq!(own_frames(1), "descend ".repeat(1000) + "main");
    assert_eq!(stack(&sandbox, 2).join(" "), "leak".to_owned() + &" descend".repeat(1023));
    assert_eq!(own_frames(3), "handler interrupted main");
    assert_eq!(own_frames(4), "handler interrupted main");
    assert_eq!(own_frames(5), "realigns main");
    assert_eq!(own_frames(6), "coroutine");
    assert_eq!(own_frames(7), "descend descend left main");
    assert_eq!(own_frames(8), "descend descend right main");
}

#[test]
fn plugins_at_one_address_and_code_outside_main_own_their_blocks() {
    let sandbox = build("host");
    sandbox.sh(&format!(
        "mkdir plugins; library() {{ {CC} -shared -fPIC plugin.c \"$@\"; }}
         library -DNAME=one -DSIZE=100 -o plugins/one.so
         library -DNAME=two -DSIZE=2000 -o plugins/two.so
         library -DNAME=unused -DSIZE=1 -DLINKED -o liblinked.so
         {CC} host.c -o host -Wl,--no-as-needed $PWD/liblinked.so"
    ));
    let ran = record(&sandbox, &["./host"]).ok().without_warning();
    // The recorder's own pages may move a plugin, but not each time.
    let addresses = Vec::from_iter(ran.stdout.lines());
    assert!(addresses.windows(2).any(|pair| pair[0] == pair[1]), "{addresses:?}");
    let expected = json!([
        ["library_ends", 12],
        ["one", 3 * 100],
        ["program_ends", 14],
        ["program_starts", 13],
        ["two", 3 * 2000]
    ]);
    assert_eq!(leaks(&sandbox), expected);
    assert_eq!(sandbox.owned_bytes("library_starts"), 11);
}
