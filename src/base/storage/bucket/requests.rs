//! The requests to a bucket, with their time limits and retries.
//!
//! `object_store` retries a request that was not delivered or met a busy server. This also repeats
//! one whose answer was lost or is overdue, which is safe for each of ours.

use std::sync::Arc;
use std::time::Duration;

use futures_util::{StreamExt, stream};
use object_store::path::Path as Key;
use object_store::{Error, ObjectMeta, ObjectStore, ObjectStoreExt, PutMode, PutPayload};

use super::failure::Failure;
use super::transfer::Transfer;

/// All three clouds take this many in one request.
pub const DELETES_PER_REQUEST: usize = 100;
/// For how long a server may be silent.
const PATIENCE: Duration = Duration::from_secs(20);
/// In bytes per second. A server is silent while it receives, so a large upload gets more time.
const SLOWEST_UPLOAD: u64 = 16 << 10;
const ATTEMPTS_WHEN_CUT_OFF: u32 = 6;
const ATTEMPTS_WHEN_SILENT: u32 = 2;
const FIRST_PAUSE: Duration = Duration::from_millis(50);

type Result<T> = std::result::Result<T, Failure>;

#[derive(Clone)]
pub struct Requests {
    pub store: Arc<dyn ObjectStore>,
    pub transfer: Arc<Transfer>,
}

impl Requests {
    pub async fn get(&self, key: &Key) -> Result<Option<Vec<u8>>> {
        let attempt = || async move {
            let mut chunks = within(PATIENCE, self.store.get(key)).await??.into_stream();
            let mut bytes = Vec::new();
            while let Some(chunk) = within(PATIENCE, chunks.next()).await?.transpose()? {
                self.transfer.add_bytes(chunk.len());
                bytes.extend_from_slice(&chunk);
            }
            Ok(bytes)
        };
        match retrying(attempt).await {
            Err(failure) if failure.is_missing_file() => Ok(None),
            bytes => bytes.map(Some),
        }
    }

    pub async fn put(&self, key: &Key, bytes: Vec<u8>) -> Result<()> {
        self.send(key, &bytes.into(), &PutMode::Overwrite).await
    }

    pub async fn create(&self, key: &Key, bytes: Vec<u8>) -> Result<bool> {
        if self.get(key).await?.is_some() {
            return Ok(false);
        }
        let Err(failure) = self.send(key, &bytes.clone().into(), &PutMode::Create).await else {
            return Ok(true);
        };
        // An attempt whose answer was lost may have made the file.
        match (self.get(key).await, failure) {
            (Ok(Some(found)), _) => Ok(found == bytes),
            // It was there, and has been deleted since.
            (Ok(None), Failure::Store(Error::AlreadyExists { .. })) => Ok(false),
            (Err(failure), Failure::Store(Error::AlreadyExists { .. })) | (_, failure) => {
                Err(failure)
            }
        }
    }

    async fn send(&self, key: &Key, payload: &PutPayload, mode: &PutMode) -> Result<()> {
        let size = payload.content_length();
        let allowed = PATIENCE + Duration::from_secs(size as u64 / SLOWEST_UPLOAD);
        let attempt = || async move {
            let put = self.store.put_opts(key, payload.clone(), mode.clone().into());
            Ok(within(allowed, put).await??)
        };
        retrying(attempt).await?;
        self.transfer.add_bytes(size);
        Ok(())
    }

    pub async fn list(&self, folder: Key, after: Option<Key>) -> Result<Vec<ObjectMeta>> {
        let attempt = || async {
            let mut objects = match &after {
                Some(after) => self.store.list_with_offset(Some(&folder), after),
                None => self.store.list(Some(&folder)),
            };
            let mut listed = Vec::new();
            while let Some(object) = within(PATIENCE, objects.next()).await? {
                listed.push(object?);
            }
            Ok(listed)
        };
        retrying(attempt).await
    }

    pub async fn delete(&self, keys: Vec<Key>) -> Result<()> {
        let attempt = || async {
            let mut outcomes = self.store.delete_stream(stream::iter(keys.clone()).map(Ok).boxed());
            while let Some(outcome) = within(PATIENCE, outcomes.next()).await? {
                match outcome.map_err(Failure::Store) {
                    Err(failure) if !failure.is_missing_file() => return Err(failure),
                    _ => {}
                }
            }
            Ok(())
        };
        retrying(attempt).await
    }
}

async fn within<T>(allowed: Duration, work: impl Future<Output = T>) -> Result<T> {
    tokio::time::timeout(allowed, work).await.map_err(|_| Failure::Silence(allowed))
}

async fn retrying<T, F: Future<Output = Result<T>>>(attempt: impl Fn() -> F) -> Result<T> {
    let mut attempts = 1;
    loop {
        match attempt().await {
            Err(Failure::Silence(_)) if attempts < ATTEMPTS_WHEN_SILENT => {}
            Err(failure) if failure.was_cut_off() && attempts < ATTEMPTS_WHEN_CUT_OFF => {}
            result => return result,
        }
        tokio::time::sleep(FIRST_PAUSE * attempts).await;
        attempts += 1;
    }
}
