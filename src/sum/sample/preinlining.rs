//! Gives the pre-inliner what it needs to know of the runs behind a sum.

use crate::error::{Result, Warning};
use crate::model::sample::SampleProfile;
use crate::model::sample::run::Hosts;
use crate::pgo::preinline::Preinline;
use crate::sum::input::Input;
use crate::warehouse::sample::load;

/// `was_moved` says whether the sum was undrifted to another build.
pub fn apply(
    options: &Preinline,
    sum: &mut SampleProfile,
    input: &mut Input<'_>,
    cold_count: Option<u64>,
    was_moved: bool,
) -> Result<()> {
    let mut hosts = Hosts::new();
    let mut are_known = !was_moved;
    for run_id in input.selected.run_ids() {
        let of_run = load::hosts(input.db, run_id)?;
        are_known &= !of_run.is_empty();
        hosts.extend(of_run);
    }
    if !are_known {
        hosts.extend(sum.functions());
    }
    let build_id = options.apply(sum, &hosts, cold_count)?.to_string();

    let builds = input.selected.distinct(|run| &run.build_id);
    if !was_moved && !builds.is_empty() && !builds.contains(build_id.as_str()) {
        input.selected.warnings.push(Warning::new(
            format!(
                "none of the runs is of {}, so its sizes may not fit",
                options.binary.display()
            ),
            "name the build that was profiled, or move the runs to this one with \
             `Undrift::targets`",
        ));
    }
    Ok(())
}
