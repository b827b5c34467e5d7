//! Seeded edits to a source file, with a record of where each line went.

use fastrand::Rng;

/// Defines the function that edits add calls of.
pub const ADDED_HEADER: &str =
    "__attribute__((noinline)) inline void addedCall() { asm volatile(\"\"); }\n";

/// For each old line from 1, its new number and how many columns it moved.
pub type Moves = Vec<(u32, u32)>;

/// Adds comments and blank lines, indents stretches, and puts a call after the lines in `calls`.
pub fn edit(source: &str, calls: &[u32], random: &mut Rng) -> (String, Moves) {
    let (mut lines, mut moves, mut indent) = (Vec::new(), vec![(0, 0)], 0);
    let mut is_continued = false;
    for (number, line) in (1..).zip(source.lines()) {
        let shift = if is_continued || line.starts_with('#') { 0 } else { indent };
        lines.push(format!("{}{line}", " ".repeat(shift as usize)));
        moves.push((lines.len() as u32, shift));
        is_continued = line.ends_with('\\');
        if calls.contains(&number) {
            lines.push("    addedCall();".to_owned());
        }
        if line.starts_with("    ") && line.ends_with([';', '{']) && random.u8(..5) == 0 {
            lines.push(["", "    // An added comment."][random.usize(..2)].to_owned());
        }
        if line == "}" {
            indent = [0, 0, 2, 4][random.usize(..4)];
        }
    }
    (lines.join("\n") + "\n", moves)
}

/// The line of the brace that opens a function which is defined at the left margin.
pub fn opening_brace(source: &str, declaration: u32) -> Option<u32> {
    let mut lines = (declaration..).zip(source.lines().skip(declaration as usize - 1)).peekable();
    lines.peek().filter(|(_, line)| !line.starts_with(' '))?;
    lines
        .take_while(|(_, line)| !line.ends_with([';', '}']))
        .take(12)
        .find(|(_, line)| *line == "{")
        .map(|(number, _)| number)
}
