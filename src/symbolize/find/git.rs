//! Reads files as a commit has them, by running git.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

/// The files of one commit.
pub struct Commit {
    /// The top folder of the checkout, without links.
    pub top: PathBuf,
    /// The object of each regular file, by its path from `top`.
    objects: BTreeMap<PathBuf, String>,
}

impl Commit {
    /// `None` unless `folder` is in a checkout that has a commit with this id, which may be cut short.
    ///
    /// A label can hold any text. Only hex digits reach git, so that none is taken for an option,
    /// or for a name such as `main`, which has moved since the run.
    pub fn find(folder: &Path, id: &str) -> Option<Self> {
        const SHORTEST_ID: usize = 7;
        if id.len() < SHORTEST_ID || !id.bytes().all(|byte| byte.is_ascii_hexdigit()) {
            return None;
        }
        let whole_id = line(folder, &["rev-parse", "--verify", &format!("{id}^{{commit}}")])?;
        let whole_id = String::from_utf8(whole_id).ok()?;
        // A branch or a tag may have hex digits for its name.
        if !whole_id.starts_with(&id.to_ascii_lowercase()) {
            return None;
        }
        let top = line(folder, &["rev-parse", "--show-toplevel"])?;
        let listing = git(folder, &["ls-tree", "-r", "-z", "--full-tree", &whole_id])?;
        Some(Self {
            top: Path::new(OsStr::from_bytes(&top)).canonicalize().ok()?,
            objects: listing.split(|byte| *byte == 0).filter_map(regular_file).collect(),
        })
    }

    /// `path` is where the file would be in the checkout, which need not have it any longer.
    pub fn read(&self, path: &Path, most_bytes: u64) -> Option<Vec<u8>> {
        let object = self.objects.get(path.strip_prefix(&self.top).ok()?)?;
        let size = String::from_utf8(line(&self.top, &["cat-file", "-s", object])?).ok()?;
        if size.parse::<u64>().ok()? > most_bytes {
            return None;
        }
        git(&self.top, &["cat-file", "blob", object])
    }
}

/// Reads `MODE TYPE OBJECT`, a tab, and a path. Links and submodules have other modes.
fn regular_file(entry: &[u8]) -> Option<(PathBuf, String)> {
    let tab = entry.iter().position(|byte| *byte == b'\t')?;
    let (_, object) = str::from_utf8(&entry[..tab]).ok()?.strip_prefix("100")?.rsplit_once(' ')?;
    Some((OsStr::from_bytes(&entry[tab + 1..]).into(), object.to_owned()))
}

fn line(folder: &Path, arguments: &[&str]) -> Option<Vec<u8>> {
    Some(git(folder, arguments)?.strip_suffix(b"\n")?.to_vec())
}

fn git(folder: &Path, arguments: &[&str]) -> Option<Vec<u8>> {
    let mut command = Command::new("git");
    // A partial clone would otherwise ask its server for what it lacks.
    command.env("GIT_NO_LAZY_FETCH", "1");
    let output = command.current_dir(folder).args(arguments).stdin(Stdio::null()).output().ok()?;
    output.status.success().then_some(output.stdout)
}
