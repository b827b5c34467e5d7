//! The questions of the cookbook in `docs/sql.md`. The benchmark reads them too.

pub struct Question {
    pub title: &'static str,
    /// `sql` or `python`.
    pub language: &'static str,
    pub code: &'static str,
    pub output: &'static str,
}

/// Those in one language, in the order of the page.
pub fn questions(language: &str) -> Vec<Question> {
    let (_, from_start) = include_str!("../../docs/sql.md").split_once("\n## Cookbook\n").unwrap();
    let (cookbook, _) = from_start.split_once("\n## ").unwrap();
    let all = cookbook.split("\n### ").skip(1).map(|section| {
        let parts = Vec::from_iter(section.split("```"));
        let (language, code) = parts[1].split_once('\n').unwrap();
        let output = parts[3].strip_prefix("text\n").unwrap();
        Question { title: section.lines().next().unwrap(), language, code, output }
    });
    all.filter(|question| question.language == language).collect()
}
