//! What each release of LLVM reads.

use std::ops::RangeInclusive;

use crate::error::{Error, Result};
use crate::format::memprof::yaml::CallSiteStyle;

pub struct LlvmRelease {
    pub number: u32,
    pub newest_container: u32,
    /// The versions of the MemProf section, if its compiler reads any.
    pub sections: Option<RangeInclusive<u32>>,
    /// `None` if it reads no YAML.
    pub yaml: Option<CallSiteStyle>,
}

impl LlvmRelease {
    pub fn of(number: u32) -> Result<Self> {
        let release = |newest_container, sections, yaml| {
            Ok(Self { number, newest_container, sections, yaml })
        };
        match number {
            14 | 15 => release(number - 7, None, None),
            16..=18 => release(number - 7, Some(0..=0), None),
            19 => release(12, Some(0..=3), None),
            20 => release(12, Some(2..=3), Some(CallSiteStyle::Bare)),
            21..=23 => release(number - 9, Some(2..=4), Some(CallSiteStyle::Keyed)),
            _ => {
                let problem = format!("this program cannot write for LLVM {number}");
                Err(Error::argument(problem, "`ExportOptions::for_llvm` takes 14 to 23"))
            }
        }
    }
}
