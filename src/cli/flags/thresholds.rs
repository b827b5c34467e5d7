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
    #[arg(alias = "memprof-min-lifetime-cold-threshold")]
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

/// The options, without their dashes, by which these rules differ from the defaults. One that the
/// release does not know is left out, as `hints` ignores it too.
pub fn options(rules: &HintRules) -> Vec<String> {
    let usual = HintRules::default();
    let mut options = Vec::new();
    if rules.cold_lifetime != usual.cold_lifetime {
        options.push(format!("memprof-ave-lifetime-cold-threshold={}", rules.cold_lifetime));
    }
    if rules.cold_density != usual.cold_density {
        let name = "memprof-lifetime-access-density-cold-threshold";
        options.push(format!("{name}={}", rules.cold_density));
    }
    if rules.hot_density != usual.hot_density {
        let name = "memprof-min-ave-lifetime-access-density-hot-threshold";
        options.push(format!("{name}={}", rules.hot_density));
    }
    if rules.use_hot_hints && rules.release >= 20 {
        options.push("memprof-use-hot-hints".to_owned());
    }
    if rules.matching_cold_percent != usual.matching_cold_percent && rules.release >= 20 {
        options.push(format!("memprof-matching-cold-threshold={}", rules.matching_cold_percent));
    }
    if rules.keep_all_not_cold && rules.release >= 21 {
        options.push("memprof-keep-all-not-cold-contexts".to_owned());
    }
    options
}
