//! The flags of the pre-inliner, under the names that `llvm-profgen` gives them.

use std::path::PathBuf;

use crate::Preinline;
use clap::ArgAction;
use clap::builder::BoolishValueParser;

#[derive(Debug, clap::Args)]
#[command(next_help_heading = "The pre-inliner")]
#[group(requires = "preinline")]
pub struct PreinlineFlags {
    /// Decide which contexts clang is to inline, by the sizes of functions in this binary
    #[arg(long, value_name = "BINARY")]
    pub preinline: Option<PathBuf>,

    /// Nest the contexts that are to be inlined in their callers [default: true]
    #[arg(long, value_name = "BOOL", action = ArgAction::Set, value_parser = BoolishValueParser::new())]
    #[arg(num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    gen_cs_nested_profile: Option<bool>,

    /// A hundredth of the bytes that the hottest calls may inline [default: 1500]
    #[arg(long, value_name = "N")]
    sample_profile_hot_inline_threshold: Option<u32>,

    /// The bytes that even a cold call may inline [default: 0]
    #[arg(long, value_name = "N")]
    sample_profile_cold_inline_threshold: Option<u32>,

    /// How many times more a call may inline if the binary has it inlined [default: 100]
    #[arg(long, value_name = "N")]
    csspgo_preinliner_multiplier_for_previous_inlining: Option<u32>,

    /// To how many times its size a function may grow [default: 12]
    #[arg(long, value_name = "N")]
    sample_profile_inline_growth_limit: Option<u32>,

    /// The bytes that any function may grow to [default: 100]
    #[arg(long, value_name = "N")]
    sample_profile_inline_limit_min: Option<u32>,

    /// The bytes that no function may grow beyond [default: 50000]
    #[arg(long, value_name = "N")]
    sample_profile_inline_limit_max: Option<u32>,

    /// Inline just what the binary has inlined
    #[arg(long)]
    csspgo_replay_preinline: bool,

    /// Size functions by their bytes, and not by their sampled lines [default: true]
    #[arg(long, value_name = "BOOL", action = ArgAction::Set, value_parser = BoolishValueParser::new())]
    #[arg(num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    use_context_cost_for_preinliner: Option<bool>,
}

impl PreinlineFlags {
    pub fn nests(&self) -> bool {
        self.preinline.is_some() && self.gen_cs_nested_profile != Some(false)
    }

    pub fn options(&self) -> Option<Preinline> {
        let mut options = Preinline::new(self.preinline.as_ref()?);
        for (option, given) in [
            (&mut options.hot_threshold, self.sample_profile_hot_inline_threshold),
            (&mut options.cold_threshold, self.sample_profile_cold_inline_threshold),
            (
                &mut options.inlined_before_factor,
                self.csspgo_preinliner_multiplier_for_previous_inlining,
            ),
            (&mut options.growth_limit, self.sample_profile_inline_growth_limit),
            (&mut options.limit_min, self.sample_profile_inline_limit_min),
            (&mut options.limit_max, self.sample_profile_inline_limit_max),
        ] {
            *option = given.unwrap_or(*option);
        }
        options.replay = self.csspgo_replay_preinline;
        options.size_by_lines = self.use_context_cost_for_preinliner == Some(false);
        Some(options)
    }
}
