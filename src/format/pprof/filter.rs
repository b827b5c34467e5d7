//! The frames that a profile asks to have cut from its stacks, in `drop_frames` and `keep_frames`.

use regex_lite::Regex;

use super::tables::Tables;
use crate::error::Warning;
use crate::names::short_name;

#[derive(Debug)]
pub struct FrameFilter {
    drop: Regex,
    keep: Option<Regex>,
}

impl FrameFilter {
    /// `None` if the profile drops nothing, or if its patterns cannot be used.
    pub(super) fn of(tables: &Tables, warnings: &mut Vec<Warning>) -> Option<Self> {
        let pattern = |index: u64| {
            let text = tables.strings.get(index as usize).filter(|text| !text.is_empty())?;
            Some(Regex::new(&format!("^(?:{text})$")))
        };
        match (pattern(tables.drop_frames)?, pattern(tables.keep_frames).transpose()) {
            (Ok(drop), Ok(keep)) => Some(Self { drop, keep }),
            (Err(error), _) | (_, Err(error)) => {
                warnings.push(Warning::new(
                    format!("the file's pattern for frames to drop is not used: {error}"),
                    "if an allocator's function owns the bytes, name it with `memprof-db wrappers add`",
                ));
                None
            }
        }
    }

    /// `name` is demangled. Most patterns are for names without parameters and template arguments.
    pub fn drops(&self, name: &str) -> bool {
        let bare = short_name::forms(name).next().unwrap_or_default();
        let without_parameters = name.split_once('(').map_or(name, |(start, _)| start);
        let forms = [name, &bare, without_parameters];
        let matches =
            |pattern: &Regex| forms.iter().any(|it| !it.is_empty() && pattern.is_match(it));
        matches(&self.drop) && !self.keep.as_ref().is_some_and(matches)
    }
}
