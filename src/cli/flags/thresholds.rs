//! The compiler's options that decide hints, which `hints` and `flags` take under LLVM's names.

use crate::HintRules;
use crate::cli::messages::say;

#[derive(Debug, clap::Args)]
#[command(next_help_heading = "The compiler's options")]
pub struct Thresholds {
    /// A cold context has fewer accesses per byte and second [default: 0.05, or fitted to a short profile]
    #[arg(long, value_name = "DENSITY", value_parser = density)]
    memprof_lifetime_access_density_cold_threshold: Option<f32>,

    /// A cold context lives at least this long [default: 200, or fitted to a short profile]
    #[arg(long, value_name = "SECONDS")]
    memprof_ave_lifetime_cold_threshold: Option<u32>,

    /// A hot context has more accesses per byte and second
    #[arg(long, value_name = "DENSITY", default_value_t = HintRules::default().hot_density)]
    memprof_min_ave_lifetime_access_density_hot_threshold: u32,

    /// Class contexts as hot too
    #[arg(long)]
    memprof_use_hot_hints: bool,

    /// A call with at least this share of cold bytes is cold outright; 100 is never
    #[arg(long, value_name = "PERCENT")]
    #[arg(default_value_t = HintRules::default().matching_cold_percent)]
    memprof_matching_cold_threshold: u32,

    /// Prune no notcold stacks
    #[arg(long)]
    memprof_keep_all_not_cold_contexts: bool,
}

fn density(text: &str) -> Result<f32, &'static str> {
    let number = text.parse().ok().filter(|number| *number >= 0.0);
    number.ok_or("the density threshold is below 0, or no number; the default is 0.05")
}

impl Thresholds {
    pub fn rules(&self, release: u32) -> HintRules {
        let usual = HintRules::default();
        let density = self.memprof_lifetime_access_density_cold_threshold;
        let lifetime = self.memprof_ave_lifetime_cold_threshold;
        HintRules {
            release,
            cold_density: density.unwrap_or(usual.cold_density),
            cold_lifetime: lifetime.unwrap_or(usual.cold_lifetime),
            keeps_cold_density: density.is_some(),
            keeps_cold_lifetime: lifetime.is_some(),
            hot_density: self.memprof_min_ave_lifetime_access_density_hot_threshold,
            use_hot_hints: self.memprof_use_hot_hints,
            matching_cold_percent: self.memprof_matching_cold_threshold,
            keep_all_not_cold: self.memprof_keep_all_not_cold_contexts,
        }
    }
}

/// Says so if the thresholds that are `used` are not those that were `given`.
pub fn say_if_fitted(given: &HintRules, used: &HintRules) {
    if used != given {
        say(format_args!(
            "note: the profile is too short for clang's thresholds, so they are fitted to it: \
             cold is a lifetime of at least {} s and a density below {}",
            used.cold_lifetime, used.cold_density
        ));
    }
}
