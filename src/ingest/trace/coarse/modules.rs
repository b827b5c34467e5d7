//! Finds the binary of each file that has samples, and tells which of them are the user's own.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use super::places::{self, Fit, Usage};
use crate::error::{Error, ErrorKind, Result, Warning};
use crate::ingest::trace::files::{self, NAME_THE_BUILD, Source};
use crate::model::debug_info::RunModule;
use crate::model::ids::BuildId;
use crate::model::sample::trace::{KERNEL_PATH, MappedFile, Trace};
use crate::names::library_name::is_library;
use crate::symbolize::{Absence, Binary, Symbolizer};

/// The module of all BPF programs.
const BPF: &str = "[bpf]";

#[derive(Debug, Default)]
pub struct Module {
    pub name: String,
    pub build_id: Option<BuildId>,
    /// Whether the symbolizer has its binary.
    pub is_found: bool,
    pub is_own: bool,
    pub is_kernel: bool,
    /// The function of an address that nothing names.
    pub stand_in: String,
}

#[derive(Debug, Default)]
pub struct Modules {
    pub all: BTreeMap<Source, Module>,
    /// The link-time address of each of the trace's frames.
    pub addresses: Vec<Option<u64>>,
    program: Option<Source>,
}

impl Modules {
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
        let mut search = Search { trace, usage: &usage, all_samples, is_of_kernel, found };
        search.add_named(symbolizer, warnings)?;
        search.choose_program(warnings);
        search.add_recorded(symbolizer, warnings);
        warnings.extend(search.left_out_warning());
        Ok(search.found)
    }

    pub fn program(&self) -> Option<&Module> {
        self.all.get(&self.program?)
    }

    /// Those that have a build id, each once.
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

struct Search<'a> {
    trace: &'a Trace,
    usage: &'a BTreeMap<Source, Usage>,
    all_samples: u64,
    is_of_kernel: bool,
    found: Modules,
}

fn in_brackets(name: &str) -> String {
    format!("[{}]", name.trim_matches(['[', ']']))
}

fn refuse(problem: String) -> Error {
    Error::refused(ErrorKind::Binary, problem, NAME_THE_BUILD)
}

impl<'a> Search<'a> {
    fn file(&self, source: Source) -> Option<&'a MappedFile> {
        self.trace.files.get_index(source? as usize)
    }

    fn may_be_program(&self, source: Source) -> bool {
        source.is_some_and(|file| files::may_be_program(self.trace, file))
    }

    fn samples_in(&self, source: Source) -> u64 {
        self.usage.get(&source).map_or(0, |usage| usage.samples)
    }

    /// Takes the binary for a source, unless its build id is unknown and its code fits too badly.
    fn adopt(&mut self, source: Source, binary: &Binary<'_>, needs_proof: bool) -> bool {
        let (file, usage) = (self.file(source), &self.usage[&source]);
        let addresses = usage.addresses(self.trace, binary);
        let is_identified = file.is_some_and(|file| file.build_id.as_ref() == Some(binary.id()));
        if !is_identified {
            let names = usage.fit_of_names(self.trace, &addresses, binary);
            // A program that only lies at the recorded path, and lacks the script's names, may be any.
            let is_stray = !binary.module.is_named && self.may_be_program(source);
            let needs_proof = needs_proof || (is_stray && names == Some(Fit::Unsure));
            let code = usage.fit(&addresses, binary, file.is_some());
            if names == Some(Fit::No) || code == Fit::No || (code == Fit::Unsure && needs_proof) {
                return false;
            }
        }
        for (frame, address) in usage.frames.iter().zip(addresses) {
            self.found.addresses[*frame as usize] = address;
        }
        // A kernel that is named only for its symbols stays a library.
        let is_own = binary.module.is_named && binary.is_kernel == self.is_of_kernel;
        let recorded_name = file.map(|file| file.name().to_owned());
        let name = binary.name().filter(|_| is_own).or(recorded_name).unwrap_or_default();
        let module = Module {
            stand_in: in_brackets(&name),
            name,
            build_id: Some(binary.id().clone()),
            is_found: true,
            is_own,
            is_kernel: binary.is_kernel,
        };
        self.found.all.insert(source, module);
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
        let mut misfits = Vec::new();
        for binary in &binaries {
            misfits.extend(self.add_one_named(binary));
            warnings.extend(self.add_moved(binary));
        }
        if !self.found.all.is_empty() {
            warnings.extend(misfits.into_iter().map(|misfit| Warning::new(misfit, NAME_THE_BUILD)));
            return Ok(());
        }
        match (misfits.into_iter().next(), binaries.first()) {
            (Some(misfit), _) => Err(refuse(misfit)),
            (None, Some(binary)) => Err(Error::refused(
                ErrorKind::Binary,
                files::elsewhere(
                    self.trace,
                    binary,
                    &self.usage.keys().flatten().copied().collect(),
                ),
                "name the very build that did the work, or leave out --binary to take the recorded ones",
            )),
            (None, None) if self.is_of_kernel => Err(Error::argument(
                "a profile of the kernel needs its binary",
                "name its vmlinux with --binary",
            )),
            (None, None) if self.trace.files.is_empty() && self.trace.symbols.is_empty() => {
                Err(Error::refused(
                    ErrorKind::Binary,
                    "the script does not say in which files its addresses are",
                    "print it with `perf script --show-mmap-events`, or name the program with --binary",
                ))
            }
            (None, None) => Ok(()),
        }
    }

    /// Returns what is wrong with the binary, if the recording has another build of it.
    fn add_one_named(&mut self, binary: &Binary<'_>) -> Option<String> {
        let mut misfit = files::other_build(self.trace, binary);
        let mut is_adopted = false;
        for &source in self.usage.keys() {
            let file = self.file(source);
            match file.map(|file| files::is_same(file, binary)) {
                _ if self.found.all.contains_key(&source) => {}
                Some(Some(true)) if self.adopt(source, binary, false) => is_adopted = true,
                Some(Some(true)) => {
                    misfit = Some(format!(
                        "{} is not the build that was recorded: the samples do not fall on its \
                         instructions, or in the functions that the script names",
                        binary.file.path.display()
                    ));
                }
                // The user's copy may have another name.
                Some(None) if binary.file.is_executable && self.may_be_program(source) => {
                    is_adopted |= self.adopt(source, binary, true);
                }
                // Without mmap events an address is taken as it stands.
                None if self.trace.files.is_empty() => {
                    is_adopted |= self.adopt(source, binary, true)
                }
                _ => {}
            }
        }
        misfit.filter(|_| !is_adopted)
    }

    /// If perf attached after a program moved all its code to anonymous memory, it never saw the file.
    fn add_moved(&mut self, binary: &Binary<'_>) -> Option<Warning> {
        let is_found = |module: &Module| module.build_id.as_ref() == Some(binary.id());
        let is_recorded = |file: &MappedFile| binary.is_called(file.name());
        if binary.name().is_some_and(|name| is_library(&name))
            || self.found.all.values().any(is_found)
            || self.trace.files.iter().any(is_recorded)
        {
            return None;
        }
        self.usage.keys().find(|&&source| {
            self.file(source).is_some_and(MappedFile::is_anonymous)
                && !self.found.all.contains_key(&source)
                && self.adopt(source, binary, false)
        })?;
        let path = binary.file.path.display();
        Some(Warning::new(
            format!(
                "the recording does not name {path}, so anonymous code that fits was taken for it"
            ),
            "to be sure, start perf before the program moves its code",
        ))
    }

    /// The most sampled of the user's binaries, or else of the recorded executables.
    fn choose_program(&mut self, warnings: &mut Vec<Warning>) {
        let own = self.found.all.iter().filter(|(_, module)| module.is_own);
        let own = own
            .map(|(source, _)| *source)
            .max_by_key(|source| (self.may_be_program(*source), self.samples_in(*source)));
        let recorded = files::likely_program(self.trace, |file| self.samples_in(Some(file)));
        self.found.program = own.or(recorded.map(Some));
        if let Some(program) = self.found.program
            && let Some(file) = self.file(program).filter(|_| self.samples_in(program) == 0)
        {
            warnings.push(Warning::new(
                format!("no sample falls into {} itself, only into what it calls", file.path),
                "let it run for longer; with `perf record`, also add -g to see its callers",
            ));
            self.add_absent(program, file);
        }
    }

    fn add_recorded(&mut self, symbolizer: &mut Symbolizer, warnings: &mut Vec<Warning>) {
        const HINT: &str =
            "name the very build that was recorded with --binary, and ingest with --again";
        const MOST_WARNINGS: usize = 3;
        let mut missed = Vec::new();
        for (&source, usage) in self.usage {
            let Some(file) = self.file(source).filter(|_| !self.found.all.contains_key(&source))
            else {
                continue;
            };
            let is_program = self.found.program == Some(source);
            // The kernel's own mappings and generated code are no files, and so are not missed.
            if file.is_binary()
                && let Err(absence) = self.seek(source, file, symbolizer)
            {
                let has_names = usage.frames.iter().any(|it| self.trace.symbols.contains_key(it));
                let lack = if has_names { "lines" } else { "names" };
                let problem = files::describe_absence(file, &absence);
                let warning =
                    Warning::new(format!("{problem}, so its frames have no {lack}"), HINT);
                missed.push((Reverse((is_program, usage.samples)), file.name(), warning));
            }
            match self.found.all.get_mut(&source) {
                Some(module) => module.is_own |= is_program,
                None => self.add_absent(source, file),
            }
        }
        // A recording of another machine lacks every file.
        missed.sort_by_key(|(rank, ..)| *rank);
        if missed.len() > MOST_WARNINGS {
            let others = Vec::from_iter(missed.drain(1..).map(|(_, name, _)| name)).join(", ");
            let problem = format!("the recorded builds of these were not found either: {others}");
            warnings.extend(missed.pop().map(|(.., warning)| warning));
            warnings
                .push(Warning::new(problem, "`perf archive` packs them where they were recorded"));
        }
        warnings.extend(missed.into_iter().map(|(.., warning)| warning));
    }

    /// Much of the work may be in a library of the user's, or in a second program.
    fn left_out_warning(&self) -> Option<Warning> {
        const LEAST_PERCENT: u64 = 10;
        const SYSTEM_FOLDERS: [&str; 4] = ["/usr/", "/lib", "/bin/", "/sbin/"];
        let mut paths = Vec::new();
        let mut samples: u64 = 0;
        for (&source, module) in &self.found.all {
            if let Some(file) = self.file(source)
                && module.is_found
                && !(module.is_own || module.is_kernel)
                && !SYSTEM_FOLDERS.iter().any(|folder| file.path.starts_with(folder))
                && self.samples_in(source) > 0
            {
                paths.push(file.path.as_str());
                samples += self.samples_in(source);
            }
        }
        let percent = samples.saturating_mul(100) / self.all_samples.max(1);
        (percent >= LEAST_PERCENT).then(|| {
            Warning::new(
                format!(
                    "{percent}% of the samples are in {}, which `overlap` and a profile for the \
                     compiler leave out",
                    paths.join(" and ")
                ),
                "if you build that too, give --binary for it and for the program",
            )
        })
    }

    fn seek(
        &mut self,
        source: Source,
        file: &MappedFile,
        symbolizer: &mut Symbolizer,
    ) -> std::result::Result<(), Absence> {
        let id = symbolizer.find_recorded(file)?;
        let binary = symbolizer.binary(&id, false).ok_or(Absence::Missing)?;
        if self.adopt(source, &binary, false) {
            return Ok(());
        }
        Err(Absence::OtherBuild(binary.file.describe()))
    }

    fn add_absent(&mut self, source: Source, file: &MappedFile) {
        let (name, stand_in) = match file.kernel_module() {
            Some(module) => (format!("{module}.ko"), in_brackets(&module)),
            None if file.is_generated_by_kernel() => {
                let library = if file.path.starts_with("bpf_") { BPF } else { KERNEL_PATH };
                (library.to_owned(), file.path.clone())
            }
            None => (file.name().to_owned(), in_brackets(file.name())),
        };
        let module = Module {
            name,
            stand_in,
            build_id: file.build_id.clone(),
            is_found: false,
            is_own: self.found.program == Some(source),
            is_kernel: file.is_kernel(),
        };
        self.found.all.insert(source, module);
    }
}
