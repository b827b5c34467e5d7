//! The rows of the commands' answers. `analyze` works them out, and `render` makes tables of them.

/// What a function or a stack costs.
#[derive(Clone, Debug, PartialEq, serde::Serialize)]
#[non_exhaustive]
pub struct Cost {
    /// The function, file, module or value of a tag, or for a stack the last calls that lead to its owner, as in `main > parse`.
    pub name: String,
    /// In the unit of the measure: the sum over the runs, or for peak and live bytes the mean per recording.
    pub amount: i64,
    /// In percent of the runs' total, to two decimals.
    pub share: Option<f64>,
    /// The source file, if it is known.
    pub file: Option<String>,
    /// The function's heaviest line, or the line in a stack's owner.
    pub line: Option<i64>,
    /// The `stack_id` of a stack, or the `context_id` of a sample context.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stack_id: Option<String>,
}

/// One cost in two selections.
#[derive(Clone, Debug, PartialEq, serde::Serialize)]
#[non_exhaustive]
pub struct Change {
    /// The function, file, module or value of a tag, the call path, or `[total]`.
    pub name: String,
    /// The mean per old recording, in the unit of the measure. `None` if no run measured it.
    pub old_amount: Option<i64>,
    /// The same for the new runs.
    pub new_amount: Option<i64>,
    /// In percent of the old amount, to two decimals. `None` for a cost that is new.
    pub growth: Option<f64>,
    /// The label or the program that the runs were paired by, as `KEY=VALUE`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pair: Option<String>,
}

impl Change {
    /// The new amount less the old one, if both were measured.
    pub(crate) fn increase(&self) -> Option<i64> {
        Some(self.new_amount? - self.old_amount?)
    }
}

/// What `check` says about the total or an owner.
#[derive(Clone, Debug)]
pub struct Verdict {
    pub change: Change,
    pub is_total: bool,
    pub has_failed: bool,
    /// The largest increase that the spread of the old runs explains, if they are several.
    pub spread: Option<i64>,
    pub grown_path: Option<String>,
}

/// A program's runs in one recording or dump, or those that share the value of a label.
#[derive(Clone, Debug, PartialEq, serde::Serialize)]
#[non_exhaustive]
pub struct Point {
    /// The program. A trend has one series of points for each.
    pub program: Option<String>,
    /// The earliest of the runs.
    pub run_id: i64,
    /// Its time in UTC, as in `2026-01-31T12:00:00Z`.
    pub time: String,
    /// The value of the label.
    pub label: Option<String>,
    /// How many runs there are.
    pub runs: u64,
    /// The mean per recording, in the unit of the measure. `None` if no run measured it.
    pub amount: Option<i64>,
    /// The change from the program's previous point.
    pub change: Option<i64>,
    /// Whether this point has its program's largest change, up or down. Of equal ones, the first counts.
    pub is_largest_step: bool,
    /// If the amounts keep to a new level from this point on, the median of that level.
    pub new_level: Option<i64>,
}

/// A line of a source file. One without a number has the costs of code that is on no line.
#[derive(Clone, Debug)]
pub struct AnnotatedLine {
    pub file: String,
    /// The latest run whose build has this text of the file.
    pub run_id: i64,
    pub line: Option<u32>,
    /// `None` if the file was not found.
    pub text: Option<String>,
    /// `None` if the line costs nothing.
    pub cost: Option<LineCost>,
}

/// What a source line costs. Each field has an amount for the old runs, and one for the new.
#[derive(Clone, Copy, Debug)]
pub struct LineCost {
    /// Of the stacks whose owner or leaf is on the line.
    pub own: [i64; 2],
    pub inclusive: [i64; 2],
}

/// To two decimals. `None` if the whole is 0.
pub fn percentage(part: i64, whole: i64) -> Option<f64> {
    (whole != 0).then(|| (part as f64 * 100.0 / whole as f64 * 100.0).round() / 100.0)
}
