//! Prints a sample profile as `llvm-profdata show --sample` does.

use std::io::{self, Write};

use super::flags::ListingFlags;
use super::summary::{Totals, percent, print_cutoffs};
use crate::analyze::listing::samples::HotFunctions;
use crate::cli::messages::say;
use crate::format::sample::order::{NamedValue, Ordered};
use crate::model::cutoffs::CUTOFFS;
use crate::model::sample::summary::ProfileSummary;
use crate::model::sample::{Location, Record, SampleProfile};

pub fn print(out: &mut dyn Write, profile: &SampleProfile, flags: &ListingFlags) -> io::Result<()> {
    let ordered = Ordered::new(profile);
    let wanted = flags.function.as_deref().filter(|_| !flags.all_functions);
    let mut has_shown = false;
    for &index in &ordered.by_total {
        let (context, record) = ordered.by_key[index];
        let name = profile.names.display_context(context).to_string();
        if wanted.is_none_or(|wanted| wanted == name || wanted == format!("[{name}]")) {
            write!(out, "Function: {name}: ")?;
            print_record(out, &ordered, record, "")?;
            has_shown = true;
        }
    }
    if let Some(wanted) = wanted.filter(|_| !has_shown) {
        say(format_args!("note: no function has the whole name {wanted}"));
    }
    if flags.show_prof_sym_list {
        writeln!(out, "======== Dump profile symbol list ========")?;
        profile.symbols.iter().try_for_each(|symbol| writeln!(out, "{symbol}"))?;
    }
    if flags.detailed_summary {
        let ProfileSummary { total, max_head, lines, functions, reached, .. } =
            ProfileSummary::of(profile);
        Totals { functions, max_entry: max_head, max_internal: 0, blocks: lines, total }
            .print(out)?;
        print_cutoffs(out, CUTOFFS.into_iter().zip(reached), lines)?;
    }
    if flags.hot_func_list || flags.topn > 0 {
        print_hot_functions(out, &ordered, flags.topn)?;
    }
    Ok(())
}

fn print_record(
    out: &mut dyn Write,
    ordered: &Ordered<'_>,
    record: &Record,
    indent: &str,
) -> io::Result<()> {
    let names = &ordered.profile.names;
    if record.checksum != 0 {
        writeln!(out, "CFG checksum {}", record.checksum)?;
    }
    writeln!(out, "{}, {}, {} sampled lines", record.total, record.head, record.lines.len())?;
    if record.lines.is_empty() {
        writeln!(out, "{indent}No samples collected in the function's body")?;
    } else {
        writeln!(out, "{indent}Samples collected in the function's body {{")?;
        for (&line, count) in &record.lines {
            write!(out, "{indent}  {line}: {count}")?;
            for (place, (target, count)) in ordered.targets(record, line).into_iter().enumerate() {
                let opening = if place == 0 { ", calls:" } else { "" };
                write!(out, "{opening} {}:{count}", names.display(target))?;
            }
            writeln!(out)?;
            print_vtables(out, ordered, record, line, indent)?;
        }
        writeln!(out, "{indent}}}")?;
    }

    if record.inlinees.is_empty() {
        return writeln!(out, "{indent}No inlined callsites in this function");
    }
    writeln!(out, "{indent}Samples collected in inlined callsites {{")?;
    for call in ordered.sorted(&record.inlinees).chunk_by(|a, b| a.location == b.location) {
        for NamedValue { location, name, value: inlinee } in call {
            write!(out, "{indent}  {location}: inlined callee: {}: ", names.display(*name))?;
            print_record(out, ordered, inlinee, &format!("{indent}    "))?;
        }
        print_vtables(out, ordered, record, call[0].location, indent)?;
    }
    writeln!(out, "{indent}}}")
}

fn print_vtables(
    out: &mut dyn Write,
    ordered: &Ordered<'_>,
    record: &Record,
    line: Location,
    indent: &str,
) -> io::Result<()> {
    let mut vtables = ordered.sorted(&record.vtables);
    vtables.retain(|vtable| vtable.location == line);
    if vtables.is_empty() {
        return Ok(());
    }
    write!(out, "{indent}  {line}: vtables: ")?;
    for NamedValue { name, value, .. } in vtables {
        write!(out, "{}:{value} ", ordered.profile.names.display(name))?;
    }
    writeln!(out)
}

/// A `limit` of 0 prints all.
fn print_hot_functions(out: &mut dyn Write, ordered: &Ordered<'_>, limit: usize) -> io::Result<()> {
    let HotFunctions { threshold, functions, hot_samples, samples } = HotFunctions::of(ordered);
    let (hot, all) = (functions.len() as u64, ordered.by_key.len() as u64);
    writeln!(
        out,
        "{hot} out of {all} functions with profile ({}) are considered hot functions \
         (max sample >= {threshold}).",
        percent(hot, all)
    )?;
    let share = percent(hot_samples, samples);
    writeln!(
        out,
        "{hot_samples} out of {samples} profile counts ({share}) are from hot functions."
    )?;
    writeln!(
        out,
        " {:<22} {:<17} {:<15} Function name",
        "Total sample (%)", "Max sample", "Entry sample"
    )?;
    for function in functions.iter().take(if limit == 0 { usize::MAX } else { limit }) {
        let total = format!("{} ({})", function.total, percent(function.total, samples));
        let name = ordered.profile.names.display_context(function.context);
        writeln!(out, " {total:<22} {:<17} {:<15} {name}", function.max, function.entries)?;
    }
    Ok(())
}
