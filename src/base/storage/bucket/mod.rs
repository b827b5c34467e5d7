//! Storage below a prefix in a bucket of S3, Google Cloud Storage or Azure.

mod cloud;
mod connect;
mod failure;
mod requests;
pub mod transfer;

use std::fmt;
use std::sync::Arc;

use futures_util::{StreamExt, TryStreamExt, stream};
use object_store::path::Path as Key;

use self::cloud::Cloud;
use self::failure::Failure;
use self::requests::Requests;
use self::transfer::Direction;
use super::{Backend, Listed};
use crate::error::Result;

const CONCURRENT_REQUESTS: usize = 16;

pub(super) struct Bucket {
    url: String,
    /// Empty, or ends with `/`.
    prefix: String,
    cloud: Cloud,
    store: Arc<dyn object_store::ObjectStore>,
}

/// The store's own would show its credentials.
impl fmt::Debug for Bucket {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.url)
    }
}

impl Bucket {
    pub fn open(url: &str, scheme: &str, name: &str, prefix: &str) -> Result<Self> {
        let cloud = Cloud::from_environment(scheme);
        let connecting = cloud.clone().connect(name.to_owned());
        let store = transfer::wait_for(connecting, || {})?
            .map_err(|failure| failure.explain(&format!("use {url}"), &cloud))?;
        let prefix = if prefix.is_empty() { String::new() } else { format!("{prefix}/") };
        Ok(Self { url: url.to_owned(), prefix, cloud, store })
    }

    fn key(&self, name: &str) -> Result<Key> {
        let key = Key::parse(format!("{}{name}", self.prefix));
        key.map_err(|error| self.error("use", Failure::Store(error.into())))
    }

    fn keys(&self, names: &[String]) -> Result<Vec<Key>> {
        names.iter().map(|name| self.key(name)).collect()
    }

    fn error(&self, verb: &str, failure: Failure) -> crate::error::Error {
        failure.explain(&format!("{verb} {}", self.url), &self.cloud)
    }

    /// Does `work` for each item, several at once, and returns the results in order.
    fn for_each<I: Send + 'static, T: Send + 'static, F>(
        &self,
        direction: Direction,
        items: Vec<I>,
        work: impl Fn(Requests, I) -> F,
    ) -> Result<Vec<T>>
    where
        F: Future<Output = std::result::Result<T, Failure>> + Send + 'static,
    {
        let transfer = transfer::Transfer::new(direction, items.len());
        let requests = Requests { store: Arc::clone(&self.store), transfer: Arc::clone(&transfer) };
        let numbered = |(index, item)| {
            let (work, transfer) = (work(requests.clone(), item), Arc::clone(&transfer));
            async move { work.await.map(|done| (index, done)).inspect(|_| transfer.add_file()) }
        };
        let tasks = Vec::from_iter(items.into_iter().enumerate().map(numbered));
        let all = stream::iter(tasks).buffer_unordered(CONCURRENT_REQUESTS).try_collect::<Vec<_>>();
        let verb = if direction == Direction::Fetching { "read" } else { "write to" };
        let mut results = transfer.watch(all)?.map_err(|failure| self.error(verb, failure))?;
        results.sort_by_key(|(index, _)| *index);
        Ok(results.into_iter().map(|(_, done)| done).collect())
    }
}

impl Backend for Bucket {
    fn read_all(&self, names: &[String]) -> Result<Vec<Option<Vec<u8>>>> {
        let get = |requests: Requests, key| async move { requests.get(&key).await };
        self.for_each(Direction::Fetching, self.keys(names)?, get)
    }

    fn write_all(&self, files: Vec<(String, Vec<u8>)>) -> Result<()> {
        let files = files.into_iter().map(|(name, bytes)| Ok((self.key(&name)?, bytes)));
        let put = |requests: Requests, (key, bytes)| async move { requests.put(&key, bytes).await };
        self.for_each(Direction::Sending, files.collect::<Result<_>>()?, put).map(drop)
    }

    fn create(&self, name: &str, bytes: Vec<u8>) -> Result<bool> {
        let create =
            |requests: Requests, (key, bytes)| async move { requests.create(&key, bytes).await };
        Ok(self.for_each(Direction::Sending, vec![(self.key(name)?, bytes)], create)? == [true])
    }

    fn list(&self, folder: &str, after: Option<&str>) -> Result<Vec<Listed>> {
        let range = (self.key(folder)?, after.map(|name| self.key(name)).transpose()?);
        let list =
            |requests: Requests, (folder, after)| async move { requests.list(folder, after).await };
        let objects = self.for_each(Direction::Fetching, vec![range], list)?;
        let listed = |object: object_store::ObjectMeta| {
            let name = object.location.as_ref().strip_prefix(&self.prefix)?.to_owned();
            Some(Listed { name, size: object.size, modified: object.last_modified.into() })
        };
        Ok(objects.into_iter().flatten().filter_map(listed).collect())
    }

    fn delete_all(&self, names: &[String]) -> Result<()> {
        let delete = |requests: Requests, keys| async move { requests.delete(keys).await };
        let keys = self.keys(names)?;
        let groups = keys.chunks(requests::DELETES_PER_REQUEST).map(<[Key]>::to_vec).collect();
        self.for_each(Direction::Deleting, groups, delete).map(drop)
    }
}
