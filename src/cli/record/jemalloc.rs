//! jemalloc, preloaded in place of the C library's allocator.

use std::collections::BTreeMap;
use std::io::{self, BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::process::Command;

use super::folder::Folder;
use super::program::Program;
use super::{
    Ended, Profile, Profiler, inherited, joined, no_profile, not_installed, preload,
    warn_of_blind_spot, warn_of_forks,
};
use crate::Guard;
use crate::cli::messages::{Failure, say};

const LIBRARY: &str = "libjemalloc.so.2";
/// Every block, with totals beside the live bytes, written at exit.
const DEFAULTS: &str = "prof:true,prof_final:true,prof_accum:true,lg_prof_sample:0";

pub struct Jemalloc {
    library: PathBuf,
}

impl Jemalloc {
    pub fn find() -> Result<Self, Failure> {
        let mut folders = Vec::from_iter(std::env::split_paths(&inherited("LD_LIBRARY_PATH")));
        folders.retain(|folder| !folder.as_os_str().is_empty());
        folders.push("/usr/local/lib".into());
        folders.push(format!("/usr/lib/{}-linux-gnu", std::env::consts::ARCH).into());
        folders.extend(["/usr/lib64".into(), "/usr/lib".into()]);
        Self::find_in(&folders)
    }

    fn find_in(folders: &[PathBuf]) -> Result<Self, Failure> {
        let library = folders.iter().find_map(|folder| folder.join(LIBRARY).canonicalize().ok());
        let missing = || not_installed(LIBRARY, "libjemalloc2 (jemalloc on Fedora and Arch)");
        Ok(Self { library: library.ok_or_else(missing)? })
    }
}

impl Profiler for Jemalloc {
    fn warn(&self, program: &Program) {
        if !program.traits.has_jemalloc {
            warn_of_blind_spot("jemalloc", program);
        }
        if !inherited("MALLOC_CONF").to_string_lossy().contains("lg_prof_sample") {
            say("note: jemalloc takes a page of memory for each live block that it records; for \
                 a large program, sample with MALLOC_CONF=lg_prof_sample:19");
        }
    }

    fn start(&mut self, program: &Program, folder: &Folder) -> io::Result<Command> {
        let output = format!("prof_prefix:{}/jemalloc", folder.path().display());
        // Of two values for an option, the later one counts.
        let options = [DEFAULTS.as_ref(), &*inherited("MALLOC_CONF"), output.as_ref()];
        let mut command = program.command();
        command.env("MALLOC_CONF", joined(&options, ","));
        // A second copy would write its empty profile over that of the first.
        let is_preloaded = inherited("LD_PRELOAD").to_string_lossy().contains("libjemalloc");
        if !program.traits.has_jemalloc && !is_preloaded {
            preload(&mut command, &self.library, folder)?;
        }
        Ok(command)
    }

    fn collect(&mut self, _: &Program, folder: &Folder, ended: &Ended) -> io::Result<Vec<Profile>> {
        let mut files = folder.list(|name| name.strip_prefix("jemalloc.")?.rsplit('.').nth(3))?;
        // The files' times are too coarse to order the dumps of one process.
        files.sort_by_key(|file| {
            (file.process.wrapping_sub(ended.process), dump_number(&file.path))
        });
        let profiles =
            Vec::from_iter(files.into_iter().map(|file| Profile::new(file.path, file.process)));
        warn_of_forks(&forks(&profiles, ended.process)?);
        Ok(profiles)
    }

    fn explain_absence(&self, program: &Program, _: &Folder, ended: &Ended) -> Failure {
        if ended.status.success() && program.traits.blind_spot().is_none() {
            return Failure::new(
                format!("jemalloc left no profile of {}", program.name()),
                "the program must not end by `_exit`, and jemalloc must be built with \
                 --enable-prof; if it is not, it has said `Invalid conf pair` above",
            );
        }
        no_profile("jemalloc", program, ended)
    }
}

/// A dump's name is `jemalloc[.PID_NAMESPACE].PID.NUMBER.REASON.heap`.
fn dump_number(dump: &Path) -> Option<u64> {
    dump.file_name()?.to_str()?.rsplit('.').nth(2)?.parse().ok()
}

/// The processes that have their stack where an older one has it, as only a fork does.
fn forks(profiles: &[Profile], command: u32) -> io::Result<Vec<u32>> {
    let mut families: BTreeMap<Vec<u8>, Vec<u32>> = BTreeMap::new();
    for profile in profiles {
        if let Some(end) = end_of_stack(&profile.path)? {
            families.entry(end).or_default().push(profile.process);
        }
    }
    let mut forks = Vec::new();
    for mut family in families.into_values() {
        // Ids count up from the command's, and may wrap around.
        family.sort_by_key(|process| process.wrapping_sub(command));
        family.dedup();
        forks.extend(&family[1..]);
    }
    Ok(forks)
}

/// From the memory map that ends a dump. `None` if the address is not a random one.
fn end_of_stack(dump: &Path) -> io::Result<Option<Vec<u8>>> {
    const FIXED_ENDS: [&[u8]; 2] = [b"7ffffffff000", b"1000000000000"];
    for line in BufReader::new(Guard::open(dump)?).split(b'\n') {
        let line = line?;
        if line.ends_with(b" [stack]") {
            let end = line.split(|byte| b"- ".contains(byte)).nth(1);
            return Ok(end.filter(|end| !FIXED_ENDS.contains(end)).map(<[u8]>::to_vec));
        }
    }
    Ok(None)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_missing_library_names_its_package() {
        let empty = tempfile::tempdir().unwrap();
        let Err(Failure::Error { hint, .. }) = Jemalloc::find_in(&[empty.path().into()]) else {
            panic!("an empty folder has no library");
        };
        assert!(hint.contains("install the package libjemalloc2"), "{hint}");
    }
}
