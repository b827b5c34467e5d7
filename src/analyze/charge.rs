//! Which functions bear the cost of a stack.

use std::fmt;

/// Which functions the cost of a stack is charged to. It displays as its name in lower case.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Charge {
    /// The first function from the leaf that is no wrapper or standard-library code.
    #[default]
    Owner,
    /// The leaf function.
    Function,
    /// Every function in the stack, once.
    Inclusive,
}

impl fmt::Display for Charge {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Owner => "owner",
            Self::Function => "function",
            Self::Inclusive => "inclusive",
        })
    }
}
