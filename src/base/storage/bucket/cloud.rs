//! The three clouds, and their settings from the environment.

use crate::base::credentials::{url_without_credentials, without_credentials};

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
pub enum Provider {
    Amazon,
    Google,
    Azure,
}

/// It has no `Debug`, which would show secrets.
#[derive(Clone)]
pub struct Cloud {
    pub provider: Provider,
    pub variables: Vec<(String, String)>,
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

    pub fn endpoint(&self) -> Option<&str> {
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
