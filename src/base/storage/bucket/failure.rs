//! Why a bucket could not be used, and what to do about it.
//!
//! A request's URL can hold a token, and a server's answer can quote keys and signatures. So only
//! the status and the error code of an answer are shown, and our errors have no `source()`.

use std::error::Error as StdError;
use std::time::Duration;

use object_store::RetryError;
use object_store::client::{HttpError, HttpErrorKind};

use super::cloud::Cloud;
use crate::error::{Error, ErrorKind};

pub enum Failure {
    Settings(object_store::Error),
    NoCredentials(Option<object_store::Error>),
    Silence(Duration),
    Store(object_store::Error),
}

impl From<object_store::Error> for Failure {
    fn from(error: object_store::Error) -> Self {
        Self::Store(error)
    }
}

impl Failure {
    pub fn is_missing_file(&self) -> bool {
        matches!(self, Self::Store(object_store::Error::NotFound { .. }))
            && !self.is_missing_bucket()
    }

    fn is_missing_bucket(&self) -> bool {
        matches!(self.code(), Some("NoSuchBucket" | "ContainerNotFound"))
    }

    /// Whether a connection was made, and broke.
    pub fn was_cut_off(&self) -> bool {
        use HttpErrorKind::{Decode, Interrupted, Request, Unknown};
        let kind = self.cause::<HttpError>().map(HttpError::kind);
        matches!(kind, Some(Decode | Interrupted | Request | Unknown))
    }

    fn causes(&self) -> impl Iterator<Item = &(dyn StdError + 'static)> {
        let first = match self {
            Self::Settings(error) | Self::NoCredentials(Some(error)) | Self::Store(error) => {
                Some(error as &(dyn StdError + 'static))
            }
            Self::NoCredentials(None) | Self::Silence(_) => None,
        };
        std::iter::successors(first, |&error| error.source())
    }

    fn cause<E: StdError + 'static>(&self) -> Option<&E> {
        self.causes().find_map(|error| error.downcast_ref())
    }

    fn status(&self) -> Option<u16> {
        Some(self.cause::<RetryError>()?.status()?.as_u16())
    }

    /// The word by which all three clouds name an error in their answers.
    fn code(&self) -> Option<&str> {
        let (_, rest) = self.cause::<RetryError>()?.body()?.split_once("<Code>")?;
        let (code, _) = rest.split_once("</Code>")?;
        code.chars().all(|sign| sign.is_ascii_alphabetic()).then_some(code)
    }

    fn detail(&self) -> String {
        match (self.status(), self.code()) {
            (Some(status), Some(code)) => format!("{status} {code}"),
            (Some(status), None) => status.to_string(),
            (None, _) => self.causes().last().map(ToString::to_string).unwrap_or_default(),
        }
    }

    /// The error for a failure to do `action`, such as "read s3://a/b".
    pub fn explain(&self, action: &str, cloud: &Cloud) -> Error {
        let (server, detail) = (cloud.server(), cloud.without_secrets(&self.detail()));
        let (credentials, place) = (cloud.credential_variables(), cloud.place_variables());
        let check_place = format!("check the network, and {place}; then run the command again");
        let (problem, hint) = match (self, self.status()) {
            (Self::Settings(_), _) => (
                format!("its settings are wrong or incomplete: {detail}"),
                format!("set {credentials}, and check {place}"),
            ),
            (Self::NoCredentials(_), None) => {
                ("no credentials were found".to_owned(), format!("set {credentials}"))
            }
            (Self::NoCredentials(_), Some(_)) => (
                format!("no credentials were found, and asking for some gave {detail}"),
                format!("set {credentials}"),
            ),
            (Self::Silence(time), _) => {
                (format!("{server} gave no answer in {} s", time.as_secs()), check_place)
            }
            _ if self.is_missing_bucket() => (
                format!("{server} has no such bucket"),
                format!("create the bucket, or check its name and {place}"),
            ),
            _ if self.is_about_credentials() => (
                format!("{server} refused the credentials ({detail})"),
                format!(
                    "check {credentials}; reading needs the rights to get and list objects, \
                     writing also to put them, and `compact` to delete them"
                ),
            ),
            (_, Some(501)) => (
                format!("{server} answered {detail}"),
                "use a server that supports conditional writes (If-None-Match)".to_owned(),
            ),
            (_, Some(_)) => (format!("{server} answered {detail}"), check_place),
            _ if self.cause::<HttpError>().is_some() => {
                (format!("cannot reach {server}: {detail}"), check_place)
            }
            _ => (detail, check_place),
        };
        Error::refused(ErrorKind::Io, format!("cannot {action}: {problem}"), hint)
    }

    fn is_about_credentials(&self) -> bool {
        matches!(self.status(), Some(401 | 403))
            || matches!(self.code(), Some("ExpiredToken" | "InvalidToken"))
    }
}
