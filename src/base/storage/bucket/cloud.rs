//! The three clouds, and their settings from the environment.

use std::str::FromStr;
use std::sync::Arc;
use std::time::Duration;

use object_store::aws::AmazonS3Builder;
use object_store::azure::MicrosoftAzureBuilder;
use object_store::gcp::GoogleCloudStorageBuilder;
use object_store::{BackoffConfig, ClientOptions, CredentialProvider, ObjectStore, RetryConfig};

use super::failure::Failure;
use crate::base::credentials::{url_without_credentials, without_credentials};
use crate::base::http;

/// Outside its cloud, the search for a machine's own credentials would go on for long.
const CREDENTIALS_PATIENCE: Duration = Duration::from_secs(8);

/// The names that Azure's own tools use, and those that `object_store` has for them.
const ALIASES: [(&str, &str); 2] = [
    ("AZURE_STORAGE_ACCOUNT", "AZURE_STORAGE_ACCOUNT_NAME"),
    ("AZURE_STORAGE_KEY", "AZURE_STORAGE_ACCOUNT_KEY"),
];

/// The first of these that is set names the server.
const ENDPOINTS: [&str; 6] = [
    "AWS_ENDPOINT_URL_S3",
    "AWS_ENDPOINT_URL",
    "AWS_ENDPOINT",
    "GOOGLE_BASE_URL",
    "AZURE_STORAGE_ENDPOINT",
    "AZURE_ENDPOINT",
];

#[derive(Clone, Copy)]
enum Provider {
    Amazon,
    Google,
    Azure,
}

/// It has no `Debug`, which would show secrets.
#[derive(Clone)]
pub struct Cloud {
    provider: Provider,
    variables: Vec<(String, String)>,
}

impl Cloud {
    pub fn from_environment(scheme: &str) -> Self {
        let (provider, prefixes): (_, &[&str]) = match scheme {
            "s3" => (Provider::Amazon, &["AWS_"]),
            "gs" => (Provider::Google, &["GOOGLE_"]),
            _ => (Provider::Azure, &["AZURE_", "IDENTITY_ENDPOINT"]),
        };
        let ours = std::env::vars_os().filter_map(|(name, value)| {
            let (name, value) = (name.to_str()?, value.to_str()?.trim());
            let name = ALIASES.iter().find(|alias| alias.0 == name).map_or(name, |alias| alias.1);
            // CI sets a secret that a job may not have to the empty text.
            let counts = prefixes.iter().any(|it| name.starts_with(it)) && !value.is_empty();
            counts.then(|| (name.to_owned(), value.to_owned()))
        });
        Self { provider, variables: ours.collect() }
    }

    pub async fn connect(self, bucket: String) -> Result<Arc<dyn ObjectStore>, Failure> {
        // This fails only if the program has chosen a provider already, which then serves.
        let _ = http::crypto_provider().install_default();
        let is_http = self.endpoint().is_some_and(|url| url.starts_with("http://"));
        // Each request gets a time limit that suits its size.
        let client = ClientOptions::new().with_timeout_disabled().with_allow_http(is_http);
        let retry = RetryConfig {
            backoff: BackoffConfig { max_backoff: Duration::from_secs(1), ..Default::default() },
            max_retries: 8,
            retry_timeout: Duration::from_secs(10),
        };
        match self.provider {
            Provider::Amazon => {
                let builder = AmazonS3Builder::new().with_client_options(client).with_retry(retry);
                let builder = self.configure(builder, AmazonS3Builder::with_config);
                let store = builder.with_bucket_name(bucket).build().map_err(Failure::Settings)?;
                self.find_credentials(store.credentials()).await?;
                Ok(Arc::new(store))
            }
            Provider::Google => {
                let builder =
                    GoogleCloudStorageBuilder::new().with_client_options(client).with_retry(retry);
                let builder = self.configure(builder, GoogleCloudStorageBuilder::with_config);
                let store = builder.with_bucket_name(bucket).build().map_err(Failure::Settings)?;
                self.find_credentials(store.credentials()).await?;
                Ok(Arc::new(store))
            }
            Provider::Azure => {
                let builder =
                    MicrosoftAzureBuilder::new().with_client_options(client).with_retry(retry);
                let builder = self.configure(builder, MicrosoftAzureBuilder::with_config);
                let store =
                    builder.with_container_name(bucket).build().map_err(Failure::Settings)?;
                self.find_credentials(store.credentials()).await?;
                Ok(Arc::new(store))
            }
        }
    }

    fn configure<B, K: FromStr>(&self, mut builder: B, set: fn(B, K, String) -> B) -> B {
        for (name, value) in &self.variables {
            if let Ok(key) = name.to_ascii_lowercase().parse() {
                builder = set(builder, key, value.clone());
            }
        }
        builder
    }

    /// Asks before any request does, so that missing credentials do not look like a server that is
    /// down.
    async fn find_credentials<C>(
        &self,
        source: &Arc<dyn CredentialProvider<Credential = C>>,
    ) -> Result<(), Failure> {
        let is_on = |value: &str| ["1", "true", "on", "yes", "y"].contains(&&*value.to_lowercase());
        let mut variables = self.variables.iter();
        if variables.any(|(name, value)| name.ends_with("_SKIP_SIGNATURE") && is_on(value)) {
            return Ok(());
        }
        match tokio::time::timeout(CREDENTIALS_PATIENCE, source.get_credential()).await {
            Ok(Ok(_)) => Ok(()),
            Ok(Err(error)) => Err(Failure::NoCredentials(Some(error))),
            Err(_) => Err(Failure::NoCredentials(None)),
        }
    }

    fn endpoint(&self) -> Option<&str> {
        let value = |wanted: &&str| self.variables.iter().find(|(name, _)| name == wanted);
        ENDPOINTS.iter().find_map(value).map(|(_, value)| value.as_str())
    }

    /// How a message calls the server.
    pub fn server(&self) -> String {
        match self.endpoint() {
            Some(url) => format!("the server at {}", url_without_credentials(url)),
            None => "the server".to_owned(),
        }
    }

    /// The variables that hold credentials.
    pub fn credential_variables(&self) -> &'static str {
        match self.provider {
            Provider::Amazon => {
                "AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY (with AWS_SESSION_TOKEN, if they are \
                 temporary)"
            }
            Provider::Google => "GOOGLE_APPLICATION_CREDENTIALS or GOOGLE_SERVICE_ACCOUNT_KEY",
            Provider::Azure => {
                "AZURE_STORAGE_ACCOUNT, and AZURE_STORAGE_KEY or AZURE_STORAGE_SAS_TOKEN"
            }
        }
    }

    /// The variables that say where the bucket is.
    pub fn place_variables(&self) -> &'static str {
        match self.provider {
            Provider::Amazon => "AWS_REGION and AWS_ENDPOINT_URL",
            Provider::Google => "GOOGLE_BASE_URL",
            Provider::Azure => "AZURE_STORAGE_ACCOUNT and AZURE_STORAGE_ENDPOINT",
        }
    }

    /// `text` without the secrets of the environment, and without those in URLs.
    pub fn without_secrets(&self, text: &str) -> String {
        let is_secret = |name: &str| ["KEY", "SECRET", "TOKEN"].iter().any(|it| name.contains(it));
        let secrets = self.variables.iter().filter(|(name, _)| is_secret(name));
        let hide = |text: String, (_, secret): &(_, String)| text.replace(secret, "[hidden]");
        without_credentials(&secrets.fold(text.to_owned(), hide))
    }
}
