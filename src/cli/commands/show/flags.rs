//! The flags that choose what `show` prints.

#[derive(Debug, clap::Args)]
pub struct ListingFlags {
    /// List every function
    #[arg(long)]
    pub all_functions: bool,

    /// List the functions whose name has this text; for samples, that of this whole name
    #[arg(long, value_name = "TEXT")]
    pub function: Option<String>,

    /// Name the N hottest functions
    #[arg(long, value_name = "N", default_value_t = 0)]
    pub topn: usize,

    /// Show how many blocks have each share of all counts
    #[arg(long)]
    pub detailed_summary: bool,

    /// The shares for --detailed-summary, in millionths
    #[arg(
        long,
        value_name = "N,...",
        value_delimiter = ',',
        value_parser = clap::value_parser!(u64).range(..1_000_000),
        help_heading = "Counters"
    )]
    pub detailed_summary_cutoffs: Vec<u64>,

    /// Show the counters of the listed functions
    #[arg(long, help_heading = "Counters")]
    pub counts: bool,

    /// Show the targets of their indirect calls
    #[arg(long, help_heading = "Counters")]
    pub ic_targets: bool,

    /// Show the sizes that they gave to memcpy and its like
    #[arg(long, help_heading = "Counters")]
    pub memop_sizes: bool,

    /// Show the vtables that they met
    #[arg(long, help_heading = "Counters")]
    pub show_vtables: bool,

    /// Take the context-sensitive counters in place of the others
    #[arg(long, help_heading = "Counters")]
    pub showcs: bool,

    /// Print only the listed functions, in the text format
    #[arg(long, help_heading = "Counters")]
    pub text: bool,

    /// Print only the names of the functions that ran
    #[arg(long, help_heading = "Counters")]
    pub covered: bool,

    /// List no function whose counters are all below N
    #[arg(long, value_name = "N", default_value_t = 0, help_heading = "Counters")]
    pub value_cutoff: u64,

    /// Name the functions below --value-cutoff, and list no others
    #[arg(long, help_heading = "Counters")]
    pub list_below_cutoff: bool,

    /// Show the build ids of the profiled binaries
    #[arg(long, help_heading = "Counters")]
    pub binary_ids: bool,

    /// Show the version of the file's format
    #[arg(long, help_heading = "Counters")]
    pub profile_version: bool,

    /// Show the order in which functions first ran
    #[arg(long, help_heading = "Counters")]
    pub temporal_profile_traces: bool,

    /// Name all hot functions
    #[arg(long, help_heading = "Sample profiles")]
    pub hot_func_list: bool,

    /// Print the symbol list
    #[arg(long, help_heading = "Sample profiles")]
    pub show_prof_sym_list: bool,
}
