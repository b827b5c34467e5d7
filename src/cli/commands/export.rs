//! `memprof-db export`

use std::io::IsTerminal;
use std::path::{Path, PathBuf};

use super::ingest::say_changes;
use super::undrift::{UndriftFlags, say_lost};
use crate::cli::answers::note_estimates;
use crate::cli::flags::analysis::TagsArg;
use crate::cli::flags::profile::ProfileFlags;
use crate::cli::flags::recipe::{RecipeFlags, say_kept};
use crate::cli::flags::{WeightedRunsArg, parsed};
use crate::cli::messages::{Failure, counted, say, warn};
use crate::cli::source;
use crate::{
    Export, ExportFormat, ExportOptions, Exported, Kind, Manifest, Measure, Output, Selection,
};

#[derive(Debug, clap::Args)]
#[command(group(clap::ArgGroup::new("builds").args(["targets", "preinline"]).multiple(true)))]
#[command(mut_args = refuse_beside_from_manifest)]
pub struct Args {
    /// The file to write; - is standard output [default: - for text, else default.EXTENSION]
    #[arg(short, long, value_name = "OUT")]
    output: Option<PathBuf>,

    /// Also write what the output was made from, as JSON for --from-manifest
    #[arg(long, value_name = "FILE", conflicts_with = "parquet")]
    manifest: Option<PathBuf>,

    /// With --parquet, bring back the selected runs that the folder has removed, or has only damaged
    #[arg(long, requires = "parquet")]
    again: bool,

    #[command(flatten)]
    pub runs: WeightedRunsArg,

    /// What --folded counts, and what --pprof shows first, as for `top`
    #[arg(long, value_parser = parsed::<Measure>)]
    measure: Option<Measure>,

    #[command(flatten)]
    tags: TagsArg,

    #[command(flatten)]
    format: FormatFlags,

    #[command(flatten)]
    recipe: RecipeFlags,

    #[command(flatten)]
    profile: ProfileFlags,

    #[command(flatten)]
    undrift: UndriftFlags,
}

#[derive(Debug, clap::Args)]
#[group(required = true, multiple = false)]
#[command(next_help_heading = "Formats")]
struct FormatFlags {
    /// Counters for -fprofile-use, a heap profile for -fmemory-profile-use, or both
    #[arg(long)]
    indexed: bool,

    /// A heap profile as YAML, for reading or for llvm-profdata merge
    #[arg(long, conflicts_with = "memprof_version")]
    yaml: bool,

    /// The text form of the selected runs
    #[arg(long, conflicts_with = "memprof_version")]
    text: bool,

    /// A sample profile in the extensible binary form, for clang's -fprofile-sample-use
    #[arg(long)]
    extbinary: bool,

    /// A sample profile in the older, raw binary form
    #[arg(long)]
    binary: bool,

    /// Heap or sample runs for pprof
    #[arg(long)]
    pprof: bool,

    /// Heap or sample runs as folded stacks, in one --measure, for flame graph tools
    #[arg(long)]
    folded: bool,

    /// Add the runs to a Parquet folder or a bucket, with labels, removals and wrapper patterns
    #[arg(long, conflicts_with_all = ["measure", "tags", "recipe", "targets", "for_llvm", "HeapFlags", "SampleFlags", "preinline"])]
    parquet: bool,

    /// The same bytes as the export that wrote this manifest
    #[arg(long, value_name = "FILE")]
    from_manifest: Option<PathBuf>,
}

/// A manifest decides everything but where the output goes.
fn refuse_beside_from_manifest(flag: clap::Arg) -> clap::Arg {
    match flag.get_id().as_str() {
        "output" | "from_manifest" => flag,
        _ => flag.conflicts_with("from_manifest"),
    }
}

impl FormatFlags {
    fn format(&self) -> ExportFormat {
        match self {
            Self { yaml: true, .. } => ExportFormat::Yaml,
            Self { text: true, .. } => ExportFormat::Text,
            Self { extbinary: true, .. } => ExportFormat::ExtBinary,
            Self { binary: true, .. } => ExportFormat::RawBinary,
            Self { pprof: true, .. } => ExportFormat::Pprof,
            Self { folded: true, .. } => ExportFormat::Folded,
            _ => ExportFormat::Indexed,
        }
    }
}

/// Where a profile goes without `-o`.
fn default_output(format: ExportFormat) -> PathBuf {
    PathBuf::from(match format {
        ExportFormat::Yaml | ExportFormat::Text | ExportFormat::Folded => "-",
        ExportFormat::ExtBinary | ExportFormat::RawBinary => "default.profdata",
        ExportFormat::Pprof => "default.pb.gz",
        ExportFormat::Indexed => "default.memprofdata",
    })
}

impl Args {
    pub fn run(self, db: &Path) -> Result<(), Failure> {
        if let Some(manifest) = &self.format.from_manifest {
            return reproduce(db, &Manifest::read(manifest)?, self.output);
        }
        if self.manifest.as_deref() == Some(Path::new("-")) {
            return Err(Failure::new(
                "a manifest is written as a file",
                "name one with --manifest",
            ));
        }
        let selection = self.runs.selection();
        if self.format.parquet {
            let folder = self.output.unwrap_or("default.parquet".into());
            return export_parquet(db, &selection, &folder, self.again);
        }
        let format = self.format.format();
        let mut options = self.profile.options(format)?;
        options.measure = self.measure;
        options.tags = self.tags.tags;
        options.recipe = self.recipe.recipe()?;
        if let Some(preinline) = &mut options.sample.preinline {
            preinline.debug_dirs = self.undrift.debug_dirs();
        }
        options.undrift = self.undrift.undrift();
        let job = ExportJob::new(&options, self.output.unwrap_or_else(|| default_output(format)))?;
        let exported = job.run(|output| {
            let warehouse = source::open(db)?;
            match &self.manifest {
                Some(path) => job.export.run_with_manifest(&warehouse, &selection, output, path),
                None => job.export.run(&warehouse, &selection, output),
            }
        })?;
        if format == ExportFormat::Indexed && exported.cold_contexts == Some(0) {
            say(
                "note: nothing is cold at the thresholds that `flags use` will take; `memprof-db hints --suggest` tries others",
            );
        }
        Ok(())
    }
}

fn reproduce(db: &Path, manifest: &Manifest, path: Option<PathBuf>) -> Result<(), Failure> {
    let path = path.unwrap_or_else(|| default_output(manifest.format()));
    check_terminal(manifest.format(), &path)?;
    let warehouse = source::open(db)?;
    write_to(&path, |output| manifest.reproduce(&warehouse, output))?;
    say(format_args!("Its SHA-256 is the manifest's, {}", manifest.sha256()));
    Ok(())
}

fn export_parquet(
    db: &Path,
    selection: &Selection,
    folder: &Path,
    again: bool,
) -> Result<(), Failure> {
    if folder == Path::new("-") {
        return Err(Failure::new("Parquet is written as a folder", "name one with -o"));
    }
    let warehouse = source::open(db)?;
    let copied = if again {
        warehouse.copy_to_parquet_again(selection, folder)?
    } else {
        warehouse.copy_to_parquet(selection, folder)?
    };
    warn(copied.selected.warnings());
    say(format_args!(
        "Exported {} to {}, {} of them new there",
        copied.selected,
        folder.display(),
        copied.new_runs
    ));
    say_changes(copied.changed, " in the folder, as was done here");
    if copied.refused_runs > 0 {
        say(format_args!(
            "note: left out {} that had been removed there; --again would bring them back",
            counted(copied.refused_runs, "run")
        ));
    }
    Ok(())
}

/// An export whose arguments have been checked.
pub struct ExportJob {
    pub export: Export,
    path: PathBuf,
}

impl ExportJob {
    pub fn new(options: &ExportOptions, path: PathBuf) -> Result<Self, Failure> {
        check_terminal(options.format, &path)?;
        Ok(Self { export: Export::new(options)?, path })
    }

    pub fn run(
        &self,
        write: impl FnOnce(Output<'_>) -> crate::Result<Exported>,
    ) -> Result<Exported, Failure> {
        write_to(&self.path, write)
    }
}

fn check_terminal(format: ExportFormat, path: &Path) -> Result<(), Failure> {
    let is_text = matches!(format, ExportFormat::Yaml | ExportFormat::Text | ExportFormat::Folded);
    if path == Path::new("-") && !is_text && std::io::stdout().is_terminal() {
        return Err(Failure::new(
            "this format is binary, and would garble the terminal",
            "name a file with -o",
        ));
    }
    Ok(())
}

/// Lets `write` fill the output, and says what it wrote.
fn write_to(
    path: &Path,
    write: impl FnOnce(Output<'_>) -> crate::Result<Exported>,
) -> Result<Exported, Failure> {
    let mut stdout = std::io::stdout();
    let is_to_stdout = path == Path::new("-");
    let output = if is_to_stdout { Output::Stream(&mut stdout) } else { Output::File(path) };
    let exported = write(output)?;
    warn(exported.selected.warnings());
    say_kept(exported.kept.as_ref());
    if let Some(matched) = exported.matched {
        let unit = if exported.kind == Kind::Heap { "bytes" } else { "samples" };
        say(format_args!("Undrifted: {matched:.2}% of the {unit} are unmoved or paired"));
    }
    if let Some(matched) = exported.matched_counts {
        let lost = 100.0 - matched;
        say(format_args!(
            "Undrifted: {matched:.2}% of the counts fit the new build, and {lost:.2}% are lost"
        ));
    }
    if let Some(tally) = &exported.tally {
        say_lost(tally);
    }
    let place = if is_to_stdout { String::new() } else { format!(" to {}", path.display()) };
    let contexts = (exported.kind != Kind::Counter).then(|| counted(exported.contexts, "context"));
    let counters = exported
        .counted_functions
        .map(|count| format!("the counters of {}", counted(count, "function")));
    let content = Vec::from_iter(contexts.into_iter().chain(counters)).join(" and ");
    say(format_args!("Exported {content} from {}{place}", exported.selected));
    note_estimates(std::slice::from_ref(&exported.selected));
    Ok(exported)
}
