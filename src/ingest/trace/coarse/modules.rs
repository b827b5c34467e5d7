//! Finds the binary of each file that has samples, and tells which of them are the user's own.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use super::places::{self, AddressFit, FileUsage};
use crate::error::{Error, ErrorKind, Result, Warning};
use crate::ingest::trace::files::{self, FileId, NAME_THE_BUILD};
use crate::model::debug_info::RunModule;
use crate::model::ids::BuildId;
use crate::model::sample::trace::{KERNEL_PATH, MappedFile, Trace, is_perf_map};
use crate::names::library_name::is_library;
use crate::symbolize::{Absence, Binary, Symbolizer};

/// The module of all BPF programs.
const BPF: &str = "[bpf]";

#[derive(Debug, Default)]
pub struct SampledModule {
    pub name: String,
    pub build_id: Option<BuildId>,
    /// Whether the symbolizer has its binary.
    pub is_found: bool,
    pub is_own: bool,
    pub is_kernel: bool,
    /// The function name for addresses in this module that have no symbol.
    pub stand_in: String,
}

#[derive(Debug, Default)]
pub struct SampledModules {
    pub all: BTreeMap<FileId, SampledModule>,
    /// The link-time address of each of the trace's frames.
    pub addresses: Vec<Option<u64>>,
    program: Option<FileId>,
}

impl SampledModules {
    /// Fails if the user's binaries were not recorded.
    pub fn find(
        trace: &Trace,
        symbolizer: &mut Symbolizer,
        is_of_kernel: bool,
        warnings: &mut Vec<Warning>,
    ) -> Result<Self> {
        let usage = places::usage(trace);
        let found = Self { addresses: vec![None; trace.frames.len()], ..Self::default() };
        let all_samples = trace.samples().map(|sample| sample.count).sum();
        let mut search = ModuleFinder { trace, usage: &usage, all_samples, is_of_kernel, found };
        search.add_named(symbolizer, warnings)?;
        search.choose_program(warnings);
        search.add_recorded(symbolizer, warnings);
        warnings.extend(search.left_out_warning());
        Ok(search.found)
    }

    pub fn program(&self) -> Option<&SampledModule> {
        self.all.get(&self.program?)
    }

    /// The modules to store with the run: those with a build id, each once, and the program first.
    pub fn of_run(&self) -> Vec<RunModule> {
        let mut modules: Vec<RunModule> = Vec::new();
        for module in self.program().into_iter().chain(self.all.values()) {
            if let Some(build_id) = module.build_id.clone()
                && modules.iter().all(|known| known.build_id != build_id)
            {
                let name = Some(module.name.clone());
                modules.push(RunModule { build_id, name, is_own: module.is_own });
            }
        }
        modules
    }
}

struct ModuleFinder<'a> {
    trace: &'a Trace,
    usage: &'a BTreeMap<FileId, FileUsage>,
    all_samples: u64,
    is_of_kernel: bool,
    found: SampledModules,
}

fn in_brackets(name: &str) -> String {
    format!("[{}]", name.trim_matches(['[', ']']))
}

fn refuse(problem: String) -> Error {
    Error::refused(ErrorKind::Binary, problem, NAME_THE_BUILD)
}

impl<'a> ModuleFinder<'a> {
    fn file(&self, file_id: FileId) -> Option<&'a MappedFile> {
        self.trace.files.get_index(file_id? as usize)
    }

    fn may_be_program(&self, file_id: FileId) -> bool {
        file_id.is_some_and(|file| files::may_be_program(self.trace, file))
    }

    fn samples_in(&self, file_id: FileId) -> u64 {
        self.usage.get(&file_id).map_or(0, |usage| usage.samples)
    }

    /// Uses the binary for a recorded file if the build ids are equal, or else if the sampled
    /// addresses fit it. Returns whether it did. With `needs_proof`, too few addresses to judge by
    /// count as a mismatch.
    fn try_binary(&mut self, file_id: FileId, binary: &Binary<'_>, needs_proof: bool) -> bool {
        let (file, usage) = (self.file(file_id), &self.usage[&file_id]);
        let addresses = usage.addresses(self.trace, binary);
        let is_identified = file.is_some_and(|file| file.build_id.as_ref() == Some(binary.id()));
        if !is_identified {
            let names = usage.fit_of_names(self.trace, &addresses, binary);
            // A program that was only found at the recorded path, and has none of the names that
            // the script printed, could be any program.
            let is_stray = !binary.module.is_named && self.may_be_program(file_id);
            let needs_proof = needs_proof || (is_stray && names == Some(AddressFit::Unsure));
            let code = usage.fit(&addresses, binary, file.is_some());
            if names == Some(AddressFit::No)
                || code == AddressFit::No
                || (code == AddressFit::Unsure && needs_proof)
            {
                return false;
            }
        }
        for (frame, address) in usage.frames.iter().zip(addresses) {
            self.found.addresses[*frame as usize] = address;
        }
        // A kernel that was given only for its symbols counts as a library.
        let is_own = binary.module.is_named && binary.is_kernel == self.is_of_kernel;
        let recorded_name = file.map(|file| file.name().to_owned());
        let name = binary.name().filter(|_| is_own).or(recorded_name).unwrap_or_default();
        let module = SampledModule {
            stand_in: in_brackets(&name),
            name,
            build_id: Some(binary.id().clone()),
            is_found: true,
            is_own,
            is_kernel: binary.is_kernel,
        };
        self.found.all.insert(file_id, module);
        true
    }

    fn add_named(
        &mut self,
        symbolizer: &mut Symbolizer,
        warnings: &mut Vec<Warning>,
    ) -> Result<()> {
        let ids = symbolizer.named_binaries()?;
        let binaries = ids.iter().filter_map(|id| symbolizer.binary(id, self.is_of_kernel));
        let binaries = Vec::from_iter(binaries);
        let mut mismatches = Vec::new();
        for binary in &binaries {
            mismatches.extend(self.add_one_named(binary));
            warnings.extend(self.add_moved(binary));
        }
        if !self.found.all.is_empty() {
            warnings.extend(
                mismatches.into_iter().map(|mismatch| Warning::new(mismatch, NAME_THE_BUILD)),
            );
            return Ok(());
        }
        match (mismatches.into_iter().next(), binaries.first()) {
            (Some(mismatch), _) => Err(refuse(mismatch)),
            (None, Some(binary)) => Err(Error::refused(
                ErrorKind::Binary,
                files::elsewhere(
                    self.trace,
                    binary,
                    &self.usage.keys().flatten().copied().collect(),
                ),
                "name the very build that did the work, or leave out `IngestOptions::binaries` to \
                 take the recorded ones",
            )),
            (None, None) if self.is_of_kernel => Err(Error::argument(
                "a profile of the kernel needs its binary",
                "name its vmlinux with `IngestOptions::binaries`",
            )),
            (None, None) if self.trace.files.is_empty() && self.trace.symbols.is_empty() => {
                Err(Error::refused(
                    ErrorKind::Binary,
                    "the script does not say in which files its addresses are",
                    "print it with `perf script --show-mmap-events`, or name the program with \
                     `IngestOptions::binaries`",
                ))
            }
            (None, None) => Ok(()),
        }
    }

    /// Matches a binary that the user named to the recorded files. If the recording has another
    /// build of it, this returns a message that says so.
    fn add_one_named(&mut self, binary: &Binary<'_>) -> Option<String> {
        let mut mismatch = files::other_build(self.trace, binary);
        let mut is_matched = false;
        for &file_id in self.usage.keys() {
            let file = self.file(file_id);
            match file.map(|file| files::is_same(file, binary)) {
                _ if self.found.all.contains_key(&file_id) => {}
                Some(Some(true)) if self.try_binary(file_id, binary, false) => is_matched = true,
                Some(Some(true)) => {
                    mismatch = Some(format!(
                        "{} is not the build that was recorded: the samples do not fall on its \
                         instructions, or in the functions that the script names",
                        binary.file.path.display()
                    ));
                }
                // The user's copy may have another name.
                Some(None) if binary.file.is_executable && self.may_be_program(file_id) => {
                    is_matched |= self.try_binary(file_id, binary, true);
                }
                // Without mmap events an address is taken as it stands.
                None if self.trace.files.is_empty() => {
                    is_matched |= self.try_binary(file_id, binary, true)
                }
                _ => {}
            }
        }
        mismatch.filter(|_| !is_matched)
    }

    /// Tries the binary on anonymous memory. If perf attached after a program moved its code there,
    /// as for huge pages, the recording does not name the file.
    fn add_moved(&mut self, binary: &Binary<'_>) -> Option<Warning> {
        let is_found = |module: &SampledModule| module.build_id.as_ref() == Some(binary.id());
        let is_recorded = |file: &MappedFile| binary.is_called(file.name());
        if binary.name().is_some_and(|name| is_library(&name))
            || self.found.all.values().any(is_found)
            || self.trace.files.iter().any(is_recorded)
        {
            return None;
        }
        // Each process has a copy of its own.
        let mut is_matched = false;
        for &file_id in self.usage.keys() {
            is_matched |= self.file(file_id).is_some_and(MappedFile::is_anonymous)
                && !self.found.all.contains_key(&file_id)
                && self.try_binary(file_id, binary, false);
        }
        if !is_matched {
            return None;
        }
        let path = binary.file.path.display();
        Some(Warning::new(
            format!(
                "the recording does not name {path}, so anonymous code that fits was taken for it"
            ),
            "to be sure, start perf before the program moves its code",
        ))
    }

    /// Chooses the run's program: the most sampled of the user's binaries, or else of the recorded
    /// executables.
    fn choose_program(&mut self, warnings: &mut Vec<Warning>) {
        let own = self.found.all.iter().filter(|(_, module)| module.is_own);
        let own = own
            .map(|(file_id, _)| *file_id)
            .max_by_key(|file_id| (self.may_be_program(*file_id), self.samples_in(*file_id)));
        let recorded = files::likely_program(self.trace, |file| self.samples_in(Some(file)));
        self.found.program = own.or(recorded.map(Some));
        if let Some(program) = self.found.program
            && let Some(file) = self.file(program).filter(|_| self.samples_in(program) == 0)
        {
            // A program that generates code may well spend all its time there.
            if !self.usage.keys().any(|it| self.file(*it).is_some_and(MappedFile::is_anonymous)) {
                warnings.push(Warning::new(
                    format!("no sample falls into {} itself, only into what it calls", file.path),
                    "let it run for longer; with `perf record`, also add -g to see its callers",
                ));
            }
            self.add_absent(program, file);
        }
    }

    fn add_recorded(&mut self, symbolizer: &mut Symbolizer, warnings: &mut Vec<Warning>) {
        const HINT: &str = "name the very build that was recorded with `IngestOptions::binaries`, and ingest \
             with `IngestOptions::again`";
        const MAX_WARNINGS: usize = 3;
        let mut missed = Vec::new();
        for (&file_id, usage) in self.usage {
            let Some(file) = self.file(file_id).filter(|_| !self.found.all.contains_key(&file_id))
            else {
                continue;
            };
            let is_program = self.found.program == Some(file_id);
            // The kernel's mappings and generated code are not files, so there is nothing to look
            // for.
            if file.is_binary()
                && let Err(absence) = self.find_recorded(file_id, file, symbolizer)
            {
                let has_names = usage.frames.iter().any(|it| self.trace.symbols.contains_key(it));
                let lack = if has_names { "lines" } else { "names" };
                let problem = files::describe_absence(file, &absence);
                let warning =
                    Warning::new(format!("{problem}, so its frames have no {lack}"), HINT);
                missed.push((Reverse((is_program, usage.samples)), file.name(), warning));
            }
            match self.found.all.get_mut(&file_id) {
                Some(module) => module.is_own |= is_program,
                None => self.add_absent(file_id, file),
            }
        }
        // A recording from another machine lacks every file, so many warnings are joined into one.
        missed.sort_by_key(|(rank, ..)| *rank);
        if missed.len() > MAX_WARNINGS {
            let others = Vec::from_iter(missed.drain(1..).map(|(_, name, _)| name)).join(", ");
            let problem = format!("the recorded builds of these were not found either: {others}");
            warnings.extend(missed.pop().map(|(.., warning)| warning));
            warnings
                .push(Warning::new(problem, "`perf archive` packs them where they were recorded"));
        }
        warnings.extend(missed.into_iter().map(|(.., warning)| warning));
    }

    /// Warns if many samples are in a binary that is neither the user's own nor the system's. The
    /// user probably forgot to name it.
    fn left_out_warning(&self) -> Option<Warning> {
        const MIN_PERCENT: u64 = 10;
        const SYSTEM_FOLDERS: [&str; 4] = ["/usr/", "/lib", "/bin/", "/sbin/"];
        let mut paths = Vec::new();
        let mut left_out = Vec::new();
        for (&file_id, module) in &self.found.all {
            if let Some(file) = self.file(file_id)
                && module.is_found
                && !(module.is_own || module.is_kernel)
                && !SYSTEM_FOLDERS.iter().any(|folder| file.path.starts_with(folder))
                && self.samples_in(file_id) > 0
            {
                paths.push(file.path.as_str());
                left_out.push(file_id);
            }
        }
        // One stack can pass through several of them.
        let is_left_out =
            |frame: &u32| left_out.contains(&self.trace.frames[*frame as usize].file());
        let samples = self.trace.samples().filter(|sample| sample.stack.iter().any(is_left_out));
        let samples: u64 = samples.map(|sample| sample.count).sum();
        let percent = samples.saturating_mul(100) / self.all_samples.max(1);
        (percent >= MIN_PERCENT).then(|| {
            Warning::new(
                format!(
                    "{percent}% of the samples are in {}, which `overlap` and a profile for the \
                     compiler leave out",
                    paths.join(" and ")
                ),
                "if you build that too, give `IngestOptions::binaries` for it and for the program",
            )
        })
    }

    fn find_recorded(
        &mut self,
        file_id: FileId,
        file: &MappedFile,
        symbolizer: &mut Symbolizer,
    ) -> std::result::Result<(), Absence> {
        let id = symbolizer.find_recorded(file)?;
        let binary = symbolizer.binary(&id, false).ok_or(Absence::Missing)?;
        if self.try_binary(file_id, &binary, false) {
            return Ok(());
        }
        Err(Absence::OtherBuild(binary.file.describe()))
    }

    fn add_absent(&mut self, file_id: FileId, file: &MappedFile) {
        let (name, stand_in) = match file.kernel_module() {
            Some(module) => (format!("{module}.ko"), in_brackets(&module)),
            None if file.is_generated_by_kernel() => {
                let library = if file.path.starts_with("bpf_") { BPF } else { KERNEL_PATH };
                (library.to_owned(), file.path.clone())
            }
            // This name would differ from run to run.
            None if is_perf_map(file.path.as_bytes()) => ("anon".to_owned(), in_brackets("anon")),
            None => (file.name().to_owned(), in_brackets(file.name())),
        };
        let module = SampledModule {
            name,
            stand_in,
            build_id: file.build_id.clone(),
            is_found: false,
            is_own: self.found.program == Some(file_id),
            is_kernel: file.is_kernel(),
        };
        self.found.all.insert(file_id, module);
    }
}
