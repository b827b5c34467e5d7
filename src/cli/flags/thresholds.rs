//! The compiler's options that decide hints, which `hints` and `flags` take under LLVM's names.

use crate::HintRules;

#[derive(Debug, clap::Args)]
#[command(next_help_heading = "The compiler's options")]
pub struct Thresholds {
    /// A cold context has fewer accesses per byte and second
    #[arg(long, value_name = "DENSITY", default_value_t = HintRules::default().cold_density)]
    #[arg(value_parser = density)]
    memprof_lifetime_access_density_cold_threshold: f32,

    /// A cold context lives at least this long
    #[arg(long, value_name = "SECONDS", default_value_t = HintRules::default().cold_lifetime)]
    memprof_ave_lifetime_cold_threshold: u32,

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
        HintRules {
            release,
            cold_density: self.memprof_lifetime_access_density_cold_threshold,
            cold_lifetime: self.memprof_ave_lifetime_cold_threshold,
            hot_density: self.memprof_min_ave_lifetime_access_density_hot_threshold,
            use_hot_hints: self.memprof_use_hot_hints,
            matching_cold_percent: self.memprof_matching_cold_threshold,
            keep_all_not_cold: self.memprof_keep_all_not_cold_contexts,
            ..HintRules::default()
        }
    }
}
