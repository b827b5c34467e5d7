//! Seeded random sample profiles, as text.

use std::fmt::Write;

use fastrand::Rng;

#[derive(Clone, Copy, Debug)]
pub struct Shape {
    pub has_contexts: bool,
    pub has_probes: bool,
    /// Whether a function's attributes, checksum and vtables may differ from place to place.
    pub is_erratic: bool,
    pub records: usize,
    pub functions: usize,
    pub depth: usize,
}

pub fn generate(seed: u64, shape: Shape) -> String {
    let mut generator = Generator { random: Rng::with_seed(seed), shape, text: String::new() };
    let mut seen = std::collections::HashSet::new();
    while seen.len() < shape.records {
        let (function, mut key) = (generator.function(), String::new());
        for _ in 0..if shape.has_contexts { generator.random.usize(..shape.depth) } else { 0 } {
            write!(key, "{}:{} @ ", name(generator.function()), generator.location()).unwrap();
        }
        key += &name(function);
        let key = if shape.has_contexts { format!("[{key}]") } else { key };
        if seen.insert(key.clone()) {
            let (total, head) = (generator.count(), generator.count());
            writeln!(generator.text, "{key}:{total}:{head}").unwrap();
            generator.contents(function, 1);
        }
    }
    generator.text
}

fn name(function: usize) -> String {
    format!("_Z{}fn{function}v", 2 + function.to_string().len())
}

struct Generator {
    random: Rng,
    shape: Shape,
    text: String,
}

impl Generator {
    fn function(&mut self) -> usize {
        self.random.usize(..self.shape.functions)
    }

    fn count(&mut self) -> u64 {
        let bits = [0, 2, 8, 20][self.random.usize(..4)];
        self.random.u64(..1 << bits)
    }

    fn location(&mut self) -> &'static str {
        ["1", "2", "2.1", "10", "65535"][self.random.usize(..5)]
    }

    fn contents(&mut self, function: usize, depth: usize) {
        let (indent, shape) = (" ".repeat(depth), self.shape);
        for _ in 0..self.random.usize(..8) {
            let (line, count, first) = (self.location(), self.count(), self.function());
            write!(self.text, "{indent}{line}: {count}").unwrap();
            for target in first..first + self.random.usize(..5).saturating_sub(2) {
                let count = self.count();
                write!(self.text, " {}:{count}", name(target % shape.functions)).unwrap();
            }
            self.text.push('\n');
        }
        if shape.is_erratic && self.random.u8(..4) == 0 {
            writeln!(
                self.text,
                "{indent}7: 9\n{indent}7: vtables _ZTV1B:{} _ZTV1A:4",
                self.random.u8(..)
            )
            .unwrap();
        }
        for _ in
            0..if shape.has_contexts || depth == shape.depth { 0 } else { self.random.usize(..3) }
        {
            let (line, callee, total) = (self.location(), self.function(), self.count());
            writeln!(self.text, "{indent}{line}: {}:{total}", name(callee)).unwrap();
            self.contents(callee, depth + 1);
        }
        if shape.has_probes {
            let drift = usize::from(shape.is_erratic && self.random.u8(..10) == 0);
            writeln!(self.text, "{indent}!CFGChecksum: {}", 1000 * (function + 1) + drift).unwrap();
        }
        let attributes = if shape.is_erratic { self.random.usize(..16) } else { function % 4 };
        writeln!(self.text, "{indent}!Attributes: {attributes}").unwrap();
    }
}
