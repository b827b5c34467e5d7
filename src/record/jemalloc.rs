//! jemalloc, preloaded in place of the C library's allocator.

use std::collections::BTreeMap;
use std::io::{self, BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::process::Command;

use super::failed;
use super::folder::OutputFolder;
use super::profiler::{
    Ended, ProfileFile, Profiler, fork_warning, join_settings, malloc_caveats, missing_profile,
    not_installed, preload, user_setting,
};
use super::workload::Workload;
use crate::base::guard::Guard;
use crate::base::notice::Notice;
use crate::error::{Error, Result};

const LIBRARY: &str = "libjemalloc.so.2";
/// Every block, with totals beside the live bytes, written at exit.
const DEFAULTS: &str = "prof:true,prof_final:true,prof_accum:true,lg_prof_sample:0";

pub struct Jemalloc {
    library: PathBuf,
}

impl Jemalloc {
    pub fn find() -> Result<Self> {
        let mut folders = Vec::from_iter(std::env::split_paths(&user_setting("LD_LIBRARY_PATH")));
        folders.retain(|folder| !folder.as_os_str().is_empty());
        folders.push("/usr/local/lib".into());
        folders.push(format!("/usr/lib/{}-linux-gnu", std::env::consts::ARCH).into());
        folders.extend(["/usr/lib64".into(), "/usr/lib".into()]);
        Self::find_in(&folders)
    }

    fn find_in(folders: &[PathBuf]) -> Result<Self> {
        let library = folders.iter().find_map(|folder| folder.join(LIBRARY).canonicalize().ok());
        let missing = || not_installed(LIBRARY, "libjemalloc2 (jemalloc on Fedora and Arch)");
        Ok(Self { library: library.ok_or_else(missing)? })
    }
}

impl Profiler for Jemalloc {
    fn caveats(&self, workload: &Workload) -> Vec<Notice> {
        let mut caveats = Vec::new();
        if !workload.executable.has_jemalloc {
            caveats = malloc_caveats("jemalloc", workload);
        }
        if !user_setting("MALLOC_CONF").to_string_lossy().contains("lg_prof_sample") {
            caveats.push(Notice::note(
                "jemalloc takes a page of memory for each live block that it records; for a \
                 large program, sample with MALLOC_CONF=lg_prof_sample:19",
            ));
        }
        caveats
    }

    fn command(&mut self, workload: &Workload, folder: &OutputFolder) -> io::Result<Command> {
        let output = format!("prof_prefix:{}/jemalloc", folder.path().display());
        // Of two values for an option, the later one counts.
        let options = [DEFAULTS.as_ref(), &*user_setting("MALLOC_CONF"), output.as_ref()];
        let mut command = workload.command();
        command.env("MALLOC_CONF", join_settings(&options, ","));
        // A second copy would write its empty profile over that of the first.
        let is_preloaded = user_setting("LD_PRELOAD").to_string_lossy().contains("libjemalloc");
        if !workload.executable.has_jemalloc && !is_preloaded {
            preload(&mut command, &self.library, folder)?;
        }
        Ok(command)
    }

    fn collect(&mut self, ended: Ended, notices: &mut Vec<Notice>) -> io::Result<Vec<ProfileFile>> {
        let Ended { folder, exit, .. } = ended;
        let mut files = folder.list(|name| name.strip_prefix("jemalloc.")?.rsplit('.').nth(3))?;
        // The files' times are too coarse to order the dumps of one process.
        files.sort_by_key(|file| (file.pid.wrapping_sub(exit.pid), dump_number(&file.path)));
        let profiles =
            Vec::from_iter(files.into_iter().map(|file| ProfileFile::new(file.path, file.pid)));
        notices.extend(fork_warning(&forks(&profiles, exit.pid)?));
        Ok(profiles)
    }

    fn explain_missing_profile(&self, ended: Ended) -> Error {
        let Ended { workload, exit, .. } = ended;
        if exit.status.success() && workload.executable.blind_spot().is_none() {
            return failed(
                format!("jemalloc left no profile of {}", workload.name()),
                "the program must not end by `_exit`, and jemalloc must be built with \
                 --enable-prof; if it is not, it has said `Invalid conf pair` above",
            );
        }
        missing_profile("jemalloc", workload, exit)
    }
}

/// A dump's name is `jemalloc[.PID_NAMESPACE].PID.NUMBER.REASON.heap`.
fn dump_number(dump: &Path) -> Option<u64> {
    dump.file_name()?.to_str()?.rsplit('.').nth(2)?.parse().ok()
}

/// The forked processes. A new program gets a stack at a random address, so a process whose stack
/// lies where an older one's does is a fork.
fn forks(profiles: &[ProfileFile], first_pid: u32) -> io::Result<Vec<u32>> {
    let mut families: BTreeMap<Vec<u8>, Vec<u32>> = BTreeMap::new();
    for profile in profiles {
        if let Some(end) = end_of_stack(&profile.path)? {
            families.entry(end).or_default().push(profile.pid);
        }
    }
    let mut forks = Vec::new();
    for mut family in families.into_values() {
        // Ids count up from the command's, and may wrap around.
        family.sort_by_key(|pid| pid.wrapping_sub(first_pid));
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
        let error = Jemalloc::find_in(&[empty.path().into()]).err().unwrap();
        let hint = error.hint();
        assert!(hint.contains("install the package libjemalloc2"), "{hint}");
    }
}
