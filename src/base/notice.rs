//! A message for the user that is no error.

use crate::error::Warning;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Level {
    /// The result may be wrong or incomplete.
    Warning,
    Note,
    /// A line that another program wrote, to be shown as it is.
    Verbatim,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Notice {
    pub level: Level,
    pub text: String,
    pub hint: Option<String>,
}

impl Notice {
    pub fn warning(text: impl Into<String>, hint: impl Into<String>) -> Self {
        Self { level: Level::Warning, text: text.into(), hint: Some(hint.into()) }
    }

    pub fn note(text: impl Into<String>) -> Self {
        Self { level: Level::Note, text: text.into(), hint: None }
    }

    pub fn verbatim(line: impl Into<String>) -> Self {
        Self { level: Level::Verbatim, text: line.into(), hint: None }
    }

    pub fn with_hint(self, hint: impl Into<String>) -> Self {
        Self { hint: Some(hint.into()), ..self }
    }
}

impl From<&Warning> for Notice {
    fn from(warning: &Warning) -> Self {
        Self::warning(warning.to_string(), warning.hint())
    }
}
