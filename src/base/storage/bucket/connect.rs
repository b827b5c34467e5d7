//! Makes the client of a bucket, and finds its credentials.

use std::str::FromStr;
use std::sync::Arc;
use std::time::Duration;

use object_store::aws::AmazonS3Builder;
use object_store::azure::MicrosoftAzureBuilder;
use object_store::gcp::GoogleCloudStorageBuilder;
use object_store::{BackoffConfig, ClientOptions, CredentialProvider, ObjectStore, RetryConfig};

use super::cloud::{Cloud, Provider};
use super::failure::Failure;
use crate::base::http;

/// Outside its cloud, the search for a machine's own credentials would go on for long.
const CREDENTIALS_PATIENCE: Duration = Duration::from_secs(8);

impl Cloud {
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
}
