//! Named files, in a folder on a disk or below a prefix in a bucket.
//!
//! A name is a path from the root, with `/` between its parts. Every call blocks.

#[cfg(feature = "buckets")]
pub mod bucket;
mod disk;

use std::fmt::Debug;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::SystemTime;

use super::credentials::url_without_credentials;
use crate::error::{Error, ErrorKind, Result};

const BUCKET_SCHEMES: [&str; 3] = ["s3", "gs", "az"];

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Listed {
    pub name: String,
    pub size: u64,
    /// By the clock of whoever keeps the file.
    pub modified: SystemTime,
}

/// What a disk and a bucket each do for [`Storage`], whose methods give the rules.
trait Backend: Debug + Send + Sync {
    fn read_all(&self, names: &[String]) -> Result<Vec<Option<Vec<u8>>>>;
    fn write_all(&self, files: Vec<(String, Vec<u8>)>) -> Result<()>;
    fn create(&self, name: &str, bytes: Vec<u8>) -> Result<bool>;
    /// In any order. It may also give names up to `after`.
    fn list(&self, folder: &str, after: Option<&str>) -> Result<Vec<Listed>>;
    fn delete_all(&self, names: &[String]) -> Result<()>;
}

/// A clone shares the connections of its original. The command shows the progress of slow transfers
/// without any help from callers.
#[derive(Clone, Debug)]
pub struct Storage {
    place: PathBuf,
    backend: Arc<dyn Backend>,
}

impl Storage {
    /// Whether `place` is meant as a bucket's URL.
    pub fn is_url(place: &Path) -> bool {
        split_url(place).is_some_and(|(scheme, _)| BUCKET_SCHEMES.contains(&scheme.as_str()))
    }

    /// The folder need not exist. The first write makes it.
    pub fn at(place: &Path) -> Result<Self> {
        let Some((scheme, rest)) = split_url(place) else {
            return Ok(Self { place: place.into(), backend: Arc::new(disk::Disk(place.into())) });
        };
        let unusable = |problem: &str, hint: &str| {
            let shown = url_without_credentials(&place.to_string_lossy());
            Error::argument(format!("cannot use {shown}: {problem}"), hint)
        };
        if !Self::is_url(place) {
            let hint = "name a folder, or a bucket with s3://, gs:// or az://";
            return Err(unusable("it is neither a folder nor a bucket", hint));
        }
        let (name, prefix) = rest.split_once('/').unwrap_or((rest, ""));
        if name.contains(['@', ':']) || rest.contains('?') {
            let hint = "give credentials and the endpoint in the cloud's environment variables";
            return Err(unusable("a bucket's URL takes no login, port or query", hint));
        }
        let prefix = prefix.trim_end_matches('/');
        let is_plain = |sign: char| sign.is_ascii_alphanumeric() || "-._".contains(sign);
        let is_bucket = stays_inside(name) && name.chars().all(is_plain);
        if !is_bucket || !(prefix.is_empty() || stays_inside(prefix)) {
            let hint = format!("write it as {scheme}://BUCKET/FOLDER");
            return Err(unusable("it is no valid name of a bucket and a folder", &hint));
        }
        let url = format!("{scheme}://{}", rest.trim_end_matches('/'));
        Ok(Self { backend: open_bucket(&url, &scheme, name, prefix)?, place: url.into() })
    }

    /// The folder or the URL, which holds no secret.
    pub fn place(&self) -> &Path {
        &self.place
    }

    /// `None` if there is no such file.
    pub fn read(&self, name: &str) -> Result<Option<Vec<u8>>> {
        Ok(self.read_all(&[name.to_owned()])?.pop().flatten())
    }

    /// The files in the order of `names`. A bucket sends several at once.
    pub fn read_all(&self, names: &[String]) -> Result<Vec<Option<Vec<u8>>>> {
        names.iter().try_for_each(|name| self.check(name))?;
        self.backend.read_all(names)
    }

    /// Writes or replaces files, in any order. Each appears whole or not at all, and all are
    /// durable when this returns.
    pub fn write_all(&self, files: Vec<(String, Vec<u8>)>) -> Result<()> {
        files.iter().try_for_each(|(name, _)| self.check(name))?;
        self.backend.write_all(files)
    }

    /// Writes a file only if its name is free. Returns `false` if another's file is there.
    ///
    /// When a bucket's answer is lost, the content tells whose file it is. So two writers of equal
    /// bytes may both get `true`.
    ///
    /// Writes of one name that overlap are slow on some servers: SeaweedFS makes each loser wait
    /// about a second per contender. So this looks first whether the name is taken, and a caller
    /// that has lost should wait a random time, longer with each loss, and only then catch up and
    /// try the next name.
    pub fn create(&self, name: &str, bytes: Vec<u8>) -> Result<bool> {
        self.check(name)?;
        self.backend.create(name, bytes)
    }

    /// The files at any depth below the folder `prefix`, sorted by name, and only those whose
    /// names are greater than `after`. The root is `""`. A folder that does not exist is empty.
    pub fn list(&self, prefix: &str, after: Option<&str>) -> Result<Vec<Listed>> {
        let folder = prefix.trim_end_matches('/');
        if !folder.is_empty() {
            self.check(folder)?;
        }
        let mut files = self.backend.list(folder, after)?;
        files.retain(|file| Some(file.name.as_str()) > after);
        files.sort_by(|a, b| a.name.cmp(&b.name));
        Ok(files)
    }

    /// Deletes files, in any order. One that has gone already is no error.
    pub fn delete_all(&self, names: &[String]) -> Result<()> {
        names.iter().try_for_each(|name| self.check(name))?;
        self.backend.delete_all(names)
    }

    /// Names come from files that others wrote, so they must not lead out of the root.
    fn check(&self, name: &str) -> Result<()> {
        if stays_inside(name) {
            return Ok(());
        }
        let problem = format!("{name:?} is no name of a file within {}", self.place.display());
        Err(Error::refused(ErrorKind::Damage, problem, "restore the folder from a backup"))
    }
}

fn stays_inside(name: &str) -> bool {
    name.split('/').all(|part| !["", ".", ".."].contains(&part))
}

/// The scheme in lower case, and what follows `://`.
fn split_url(place: &Path) -> Option<(String, &str)> {
    let (scheme, rest) = place.to_str()?.split_once("://")?;
    let is_scheme = !scheme.is_empty() && scheme.chars().all(|sign| sign.is_ascii_alphanumeric());
    is_scheme.then(|| (scheme.to_ascii_lowercase(), rest))
}

#[cfg(feature = "buckets")]
fn open_bucket(url: &str, scheme: &str, name: &str, prefix: &str) -> Result<Arc<dyn Backend>> {
    Ok(Arc::new(bucket::Bucket::open(url, scheme, name, prefix)?))
}

#[cfg(not(feature = "buckets"))]
fn open_bucket(url: &str, _scheme: &str, _name: &str, _prefix: &str) -> Result<Arc<dyn Backend>> {
    let problem = format!("cannot use {url}: this build cannot reach buckets");
    Err(Error::argument(problem, "build memprof-db with its feature \"buckets\""))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn names(storage: &Storage, prefix: &str, after: Option<&str>) -> Vec<String> {
        storage.list(prefix, after).unwrap().into_iter().map(|file| file.name).collect()
    }

    #[test]
    fn files_are_written_listed_and_deleted() {
        let folder = tempfile::tempdir().unwrap();
        let storage = Storage::at(&folder.path().join("new/team")).unwrap();
        assert_eq!(names(&storage, "", None), [""; 0]);
        let all = ["a/b/1", "log/1", "log/2", "logs"].map(String::from);
        storage.write_all(all.clone().map(|name| (name.clone(), name.into())).into()).unwrap();
        std::fs::write(storage.place().join("log/.memprof-db-unfinished"), "").unwrap();

        assert_eq!(names(&storage, "", None), all);
        assert_eq!(names(&storage, "log/", Some("log/1")), ["log/2"]);
        assert_eq!(storage.read("log/2").unwrap().unwrap(), b"log/2");
        assert_eq!(storage.read("log/3").unwrap(), None);
        storage.delete_all(&["a/b/1".into(), "a/c/2".into()]).unwrap();
        assert!(!storage.place().join("a/b").exists());
        assert_eq!(storage.read("../team/logs").unwrap_err().kind(), ErrorKind::Damage);
    }

    #[test]
    fn one_of_several_writers_gets_a_name() {
        let folder = tempfile::tempdir().unwrap();
        let storage = &Storage::at(folder.path()).unwrap();
        let winners = std::thread::scope(|scope| {
            let create = |writer| storage.create("log/1", vec![writer]).unwrap().then_some(writer);
            let writers = Vec::from_iter((0..8).map(|writer| scope.spawn(move || create(writer))));
            Vec::from_iter(writers.into_iter().filter_map(|writer| writer.join().unwrap()))
        });
        assert_eq!(storage.read("log/1").unwrap().unwrap(), winners);
        assert_eq!(folder.path().join("log").read_dir().unwrap().count(), 1);
    }
}
