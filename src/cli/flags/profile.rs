//! The flags that `export` and `merge` share, under the names that `llvm-profdata` gives them.

use std::num::NonZeroUsize;
use std::path::PathBuf;

use super::preinline::PreinlineFlags;
use crate::cli::messages::Failure;
use crate::cli::text_file;
use crate::{ExportFormat, ExportOptions, SampleLayout, SampleOptions};

#[derive(Debug, clap::Args)]
pub struct ProfileFlags {
    /// Write what this release of LLVM reads, from 14 to 23
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(14..=23))]
    for_llvm: Option<u32>,

    #[command(flatten)]
    heap: HeapFlags,

    #[command(flatten)]
    sample: SampleFlags,

    #[command(flatten)]
    preinline: PreinlineFlags,
}

#[derive(Debug, clap::Args)]
#[command(next_help_heading = "Heap profiles")]
struct HeapFlags {
    /// The version of the MemProf section, from 0 to 4 [default: 4 for runs of clang 22 or later, else 3]
    #[arg(long, value_name = "N")]
    memprof_version: Option<u32>,

    /// Index every statistic, not just the four that the compiler uses
    #[arg(long)]
    memprof_full_schema: bool,

    /// Add the counters of this indexed instrumentation profile
    #[arg(long, value_name = "FILE")]
    with_instr: Option<PathBuf>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
enum Attributes {
    /// Those of the first run that has the record, as in LLVM
    First,
    /// Every bit that some run sets
    Union,
}

#[derive(Clone, Copy, Debug, clap::ValueEnum)]
enum LayoutName {
    /// Each context becomes an inlinee of its caller
    Nest,
    /// One record per function
    Flat,
}

#[derive(Debug, clap::Args)]
#[command(next_help_heading = "Sample profiles")]
struct SampleFlags {
    /// Which attributes a record gets where runs disagree
    #[arg(long, value_enum, value_name = "WHICH", default_value_t = Attributes::First)]
    attributes: Attributes,

    /// Add up runs with and without branch records, whose counts are on different scales
    #[arg(long)]
    mix_coarse: bool,

    /// Rearrange the records
    #[arg(long, value_enum, value_name = "LAYOUT")]
    convert_sample_profile_layout: Option<LayoutName>,

    /// When nesting, also add each inlinee to its function's own record
    #[arg(long)]
    generate_merged_base_profiles: bool,

    /// Cut cold contexts short, and merge those that become equal
    #[arg(long)]
    sample_merge_cold_context: bool,

    /// Drop cold contexts
    #[arg(long)]
    sample_trim_cold_context: bool,

    /// How many frames a cold context keeps when it is merged
    #[arg(long, value_name = "K", default_value_t = NonZeroUsize::MIN)]
    sample_frame_depth_for_cold_context: NonZeroUsize,

    /// A context with a lower total is cold [default: from the profile's summary]
    #[arg(long, value_name = "N")]
    profile_summary_cold_count: Option<u64>,

    /// Compress an extensible binary
    #[arg(long)]
    compress_all_sections: bool,

    /// Write the MD5 of each name into an extensible binary
    #[arg(long)]
    use_md5: bool,

    /// Set apart the functions that have no inlinees
    #[arg(long)]
    split_layout: bool,

    /// Mark the discriminators as flow-sensitive
    #[arg(long)]
    profile_isfs: bool,

    /// Mark the profile as partial: code that it lacks is not thereby cold
    #[arg(long)]
    gen_partial_profile: bool,

    /// Add the names in this file, one per line, to the symbol list
    #[arg(long, value_name = "FILE")]
    prof_sym_list: Option<PathBuf>,

    /// Write no symbol list
    #[arg(long)]
    drop_profile_symbol_list: bool,

    /// Vtable counts are written anyway
    #[arg(long, hide = true)]
    extbinary_write_vtable_type_prof: bool,
}

impl ProfileFlags {
    pub fn options(&self, format: ExportFormat) -> Result<ExportOptions, Failure> {
        let mut options = ExportOptions {
            format,
            for_llvm: self.for_llvm,
            memprof_version: self.heap.memprof_version,
            full_schema: self.heap.memprof_full_schema,
            with_instr: self.heap.with_instr.clone(),
            sample: self.sample.options(self.preinline.nests())?,
            ..ExportOptions::default()
        };
        options.sample.preinline = self.preinline.options();
        Ok(options)
    }

    pub fn preinlined_binary(&self) -> Option<PathBuf> {
        self.preinline.preinline.clone()
    }
}

impl SampleFlags {
    fn options(&self, nests_by_default: bool) -> Result<SampleOptions, Failure> {
        let mut options = SampleOptions {
            unite_attributes: self.attributes == Attributes::Union,
            mix_coarse: self.mix_coarse,
            ..SampleOptions::default()
        };
        let layout =
            self.convert_sample_profile_layout.or(nests_by_default.then_some(LayoutName::Nest));
        options.layout = layout.map(|layout| match layout {
            LayoutName::Nest if self.generate_merged_base_profiles => SampleLayout::NestedWithBases,
            LayoutName::Nest => SampleLayout::Nested,
            LayoutName::Flat => SampleLayout::Flat,
        });
        if self.sample_merge_cold_context {
            options.merge_cold_to_depth = Some(self.sample_frame_depth_for_cold_context);
        }
        options.trim_cold = self.sample_trim_cold_context;
        options.cold_count = self.profile_summary_cold_count;
        options.compress = self.compress_all_sections;
        options.use_md5 = self.use_md5;
        options.split_layout = self.split_layout;
        options.flow_sensitive = self.profile_isfs;
        options.partial = self.gen_partial_profile;
        options.drop_symbols = self.drop_profile_symbol_list;
        if let Some(list) = &self.prof_sym_list {
            options.symbols = text_file::entries(text_file::read(list)?.as_bytes())
                .map(|(_, name)| String::from_utf8_lossy(name).into_owned())
                .collect();
        }
        Ok(options)
    }
}
