//! Gives the inputs that were read their symbols.

use super::profile::{PendingCalls, Profile};
use super::raw::forks::EarlierDumps;
use super::read::Read;
use super::{IngestOptions, trace};
use crate::error::Result;
use crate::symbolize::Symbolizer;

#[derive(Debug)]
pub enum Loaded {
    New {
        digest: String,
        profile: Box<Profile>,
    },
    Known {
        run_id: i64,
    },
    /// Some other file that lay in a folder of profiles.
    NoProfile,
}

impl Loaded {
    /// The work that only a warehouse needs, which can be done while the run is being stored.
    pub fn pending_calls(&self) -> Option<PendingCalls> {
        let Self::New { profile, .. } = self else { return None };
        profile.pending_calls()
    }
}

/// What the inputs of one batch share.
pub struct Loader {
    pub symbolizer: Symbolizer,
    options: IngestOptions,
    earlier_dumps: EarlierDumps,
}

impl Loader {
    pub fn new(symbolizer: Symbolizer, options: IngestOptions) -> Self {
        Self { symbolizer, options, earlier_dumps: EarlierDumps::default() }
    }

    pub fn load(&mut self, read: Read) -> Result<Loaded> {
        let (path, mut digest, parsed) = match read {
            Read::Parsed { path, digest, parsed } => (path, digest, *parsed),
            Read::Complete(loaded) => return Ok(loaded),
        };
        let Self { symbolizer, options, earlier_dumps } = self;
        let profile = Profile::from_parsed(parsed, &path, symbolizer, earlier_dumps, options)?;
        if profile.trace.is_some() {
            digest = trace::run_digest(&digest, profile.build_id.as_deref(), &options.trace);
        }
        Ok(Loaded::New { digest, profile: Box::new(profile) })
    }
}
