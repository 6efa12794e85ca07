//! From a store's URL and the environment to a client.

use std::{
    env,
    str::FromStr,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use object_store::{
    BackoffConfig, ClientConfigKey, ObjectStore, RetryConfig,
    aws::{AmazonS3Builder, AmazonS3ConfigKey},
    azure::{AzureConfigKey, MicrosoftAzureBuilder},
    gcp::{GoogleCloudStorageBuilder, GoogleConfigKey},
    path::Path,
    prefix::PrefixStore,
};

use crate::StoreError;

/// Short, so that a command fails promptly on a dead store. The scheduler does the long waiting.
const RETRIES: RetryConfig = RetryConfig {
    backoff: BackoffConfig { init_backoff: Duration::from_millis(100), max_backoff: Duration::from_secs(2), base: 2.0 },
    max_retries: 10,
    retry_timeout: Duration::from_secs(8),
};

/// The sets of variables that each give a cloud's client credentials.
type Ways = &'static [&'static [&'static str]];

const S3_WAYS: Ways = &[
    &["AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"],
    &["AWS_WEB_IDENTITY_TOKEN_FILE", "AWS_ROLE_ARN"],
    &["AWS_CONTAINER_CREDENTIALS_FULL_URI", "AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE"],
    &["AWS_CONTAINER_CREDENTIALS_RELATIVE_URI"],
    &["AWS_SKIP_SIGNATURE"],
];
const GCS_WAYS: Ways = &[
    &["GOOGLE_APPLICATION_CREDENTIALS"],
    &["GOOGLE_SERVICE_ACCOUNT"],
    &["GOOGLE_SERVICE_ACCOUNT_KEY"],
    &["GOOGLE_BEARER_TOKEN"],
    &["GOOGLE_SKIP_SIGNATURE"],
];
const AZURE_WAYS: Ways = &[
    &["AZURE_STORAGE_ACCOUNT_KEY"],
    &["AZURE_STORAGE_SAS_TOKEN"],
    &["AZURE_STORAGE_TOKEN"],
    &["AZURE_CLIENT_ID", "AZURE_TENANT_ID", "AZURE_CLIENT_SECRET"],
    &["AZURE_CLIENT_ID", "AZURE_TENANT_ID", "AZURE_FEDERATED_TOKEN_FILE"],
    &["AZURE_USE_AZURE_CLI"],
    &["AZURE_STORAGE_USE_EMULATOR"],
    &["AZURE_SKIP_SIGNATURE"],
];

/// Where `gcloud auth application-default login` writes, in the home folder.
const GCLOUD_LOGIN: &str = ".config/gcloud/application_default_credentials.json";

static INSTANCE_CREDENTIALS: AtomicBool = AtomicBool::new(false);

/// Lets this process's stores ask the machine's metadata address when the environment gives them no credentials.
pub fn allow_instance_credentials() {
    INSTANCE_CREDENTIALS.store(true, Ordering::Relaxed);
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Cloud {
    S3,
    Gcs,
    Azure,
}

#[derive(Debug, PartialEq)]
pub(crate) struct Bucket {
    cloud: Cloud,
    name: String,
    prefix: Path,
    pub(crate) location: String,
}

pub(crate) fn is_url(text: &str) -> bool {
    text.contains("://")
}

impl FromStr for Bucket {
    type Err = StoreError;

    fn from_str(url: &str) -> Result<Self, StoreError> {
        let (scheme, rest) = url.trim().split_once("://").unwrap_or_default();
        let scheme = scheme.to_ascii_lowercase();
        let cloud = match scheme.as_str() {
            "s3" => Cloud::S3,
            "gs" => Cloud::Gcs,
            "az" => Cloud::Azure,
            _ => return Err(StoreError::BadUrl("starts with s3://, gs:// or az://")),
        };
        // Anywhere, since a secret key may hold a slash.
        if rest.contains(['@', '?', '#']) {
            return Err(StoreError::BadUrl("has no user, query or fragment: credentials come from the environment"));
        }
        let (name, prefix) = rest.split_once('/').unwrap_or((rest, ""));
        if !name.starts_with(|first: char| first.is_ascii_alphanumeric())
            || !name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"._-".contains(&byte))
        {
            return Err(StoreError::BadUrl("names a bucket first, as in s3://bucket/prefix, and never a server"));
        }
        let prefix = Path::parse(prefix).map_err(|_| StoreError::BadUrl("has no empty, `.` or `..` part"))?;
        let location = format!("{scheme}://{name}/{prefix}").trim_end_matches('/').to_owned();
        Ok(Self { cloud, name: name.to_owned(), prefix, location })
    }
}

impl Bucket {
    /// A client that gives up on a request after `silence` without a byte of its answer. It sends nothing yet.
    pub(crate) fn client(&self, silence: Duration) -> Result<Arc<dyn ObjectStore>, StoreError> {
        // It fails only if the provider is installed already.
        #[expect(deprecated, reason = "ring needs no cmake")]
        let _ = rustls::crypto::ring::default_provider().install_default();
        let refused = |reason| StoreError::Open { location: self.location.clone(), reason };
        let may_ask_instance = INSTANCE_CREDENTIALS.load(Ordering::Relaxed);
        let (total, read, silence) = (ClientConfigKey::Timeout, ClientConfigKey::ReadTimeout, silence.as_secs());
        let timeouts = [(total, "2h".to_owned()), (read, format!("{silence}s"))].into_iter();
        let built = match self.cloud {
            Cloud::S3 => {
                let builder = timeouts.fold(AmazonS3Builder::from_env(), |builder, (key, value)| {
                    builder.with_config(AmazonS3ConfigKey::Client(key), value)
                });
                check_credentials(S3_WAYS, may_ask_instance, |key| builder.get_config_value(key)).map_err(refused)?;
                builder.with_bucket_name(&self.name).with_retry(RETRIES).build().map(|client| self.within(client))
            }
            Cloud::Gcs => {
                let builder = timeouts.fold(GoogleCloudStorageBuilder::from_env(), |builder, (key, value)| {
                    builder.with_config(GoogleConfigKey::Client(key), value)
                });
                if !env::var_os("HOME").is_some_and(|home| std::path::Path::new(&home).join(GCLOUD_LOGIN).exists()) {
                    check_credentials(GCS_WAYS, may_ask_instance, |key| builder.get_config_value(key))
                        .map_err(refused)?;
                }
                builder.with_bucket_name(&self.name).with_retry(RETRIES).build().map(|client| self.within(client))
            }
            Cloud::Azure => {
                let builder = timeouts.fold(azure_from_env(), |builder, (key, value)| {
                    builder.with_config(AzureConfigKey::Client(key), value)
                });
                check_credentials(AZURE_WAYS, may_ask_instance, |key| builder.get_config_value(key))
                    .map_err(refused)?;
                builder.with_container_name(&self.name).with_retry(RETRIES).build().map(|client| self.within(client))
            }
        };
        built.map_err(|error| refused(without_settings(error.to_string())))
    }

    fn within(&self, client: impl ObjectStore) -> Arc<dyn ObjectStore> {
        Arc::new(PrefixStore::new(client, self.prefix.clone()))
    }
}

/// Also reads the two names that Azure's own command line uses, which object_store does not.
fn azure_from_env() -> MicrosoftAzureBuilder {
    let names =
        [("AZURE_STORAGE_ACCOUNT", AzureConfigKey::AccountName), ("AZURE_STORAGE_KEY", AzureConfigKey::AccessKey)];
    names.into_iter().fold(MicrosoftAzureBuilder::from_env(), |builder, (name, key)| match env::var(name) {
        Ok(value) if builder.get_config_value(&key).is_none() => builder.with_config(key, value),
        _ => builder,
    })
}

/// Refuses settings with which the client would turn to the metadata address, unless it may.
fn check_credentials<Key: FromStr>(
    ways: Ways,
    may_ask_instance: bool,
    setting: impl Fn(&Key) -> Option<String>,
) -> Result<(), String> {
    let is_set = |variable: &&str| {
        let value = variable.to_ascii_lowercase().parse().ok().and_then(|key| setting(&key));
        value.is_some_and(|value| !["", "0", "false", "off", "no", "n"].contains(&&*value.to_ascii_lowercase()))
    };
    if may_ask_instance || ways.iter().any(|way| way.iter().all(is_set)) {
        return Ok(());
    }
    let ways: Vec<String> = ways.iter().map(|way| way.join(" and ")).collect();
    Err(format!(
        "it has no credentials, and with --offline the machine's metadata address is not asked for any; set {}",
        ways.join(", or ")
    ))
}

/// A client's complaint may quote a setting, such as a key that was put where its file's path belongs.
fn without_settings(message: String) -> String {
    let settings = env::vars_os().filter_map(|(name, value)| name.into_string().ok().zip(value.into_string().ok()));
    settings
        .filter(|(name, value)| value.len() >= 8 && ["AWS_", "GOOGLE_", "AZURE_"].iter().any(|of| name.starts_with(of)))
        .fold(message, |message, (name, value)| message.replace(&value, &format!("${name}")))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Fills in builders, which have no client yet, so nothing can be sent.
    fn decide(cloud: Cloud, variables: &[&str], value: &str, may_ask: bool) -> Result<(), String> {
        let keys = variables.iter().map(|variable| variable.to_ascii_lowercase());
        macro_rules! with {
            ($builder:ty, $ways:expr) => {{
                let all = keys.fold(<$builder>::new(), |builder, key| builder.with_config(key.parse().unwrap(), value));
                check_credentials($ways, may_ask, |key| all.get_config_value(key))
            }};
        }
        match cloud {
            Cloud::S3 => with!(AmazonS3Builder, S3_WAYS),
            Cloud::Gcs => with!(GoogleCloudStorageBuilder, GCS_WAYS),
            Cloud::Azure => with!(MicrosoftAzureBuilder, AZURE_WAYS),
        }
    }

    #[test]
    fn offline_only_a_whole_set_of_credentials_will_do() {
        for (cloud, ways) in [(Cloud::S3, S3_WAYS), (Cloud::Gcs, GCS_WAYS), (Cloud::Azure, AZURE_WAYS)] {
            assert_eq!(decide(cloud, &[], "", true), Ok(()));
            for way in ways {
                assert_eq!(decide(cloud, way, "true", false), Ok(()), "{way:?}");
                assert!(decide(cloud, &way[1..], "true", false).unwrap_err().contains(way[0]), "{way:?}");
                assert!(decide(cloud, way, "", false).is_err() && decide(cloud, way, "False", false).is_err());
            }
        }
    }

    #[test]
    fn a_url_is_a_bucket_and_a_prefix_and_no_more() {
        for (typed, location) in [("s3://b", "s3://b"), ("GS://b/", "gs://b"), ("az://b/p q/é/", "az://b/p q/é")] {
            assert_eq!(typed.parse::<Bucket>().unwrap().location, location);
        }
        for url in [
            "s3://k:hush@b",
            "s3://k:hush/x@b",
            "az://b?sig=hush",
            "s3://hush:9000/b",
            "https://hush",
            "s3://b/../hush",
        ] {
            assert!(!url.parse::<Bucket>().unwrap_err().to_string().contains("hush"), "{url}");
        }
        assert!("s3://".parse::<Bucket>().is_err());
    }
}
