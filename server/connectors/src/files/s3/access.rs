//! Finds a bucket's endpoint and credentials: in its connection, in the environment, in a profile or from a role.

use std::collections::HashMap;
use std::path::PathBuf;
use std::str::FromStr;
use std::sync::Arc;
use std::time::Duration;

use keyway_protocol::{Result, SqlState};
use object_store::aws::{AmazonS3, AmazonS3Builder, AmazonS3ConfigKey as Key, AwsCredential};
use object_store::{BackoffConfig, ClientConfigKey, RetryConfig, StaticCredentialProvider};

use crate::Settings;

const KEYS: [&str; 3] = ["access_key_id", "secret_access_key", "session_token"];

#[derive(PartialEq)]
pub struct Access {
    region: Option<String>,
    endpoint: Option<String>,
    credentials: Credentials,
}

#[derive(PartialEq)]
enum Credentials {
    Anonymous,
    Keys {
        id: String,
        secret: String,
        token: Option<String>,
    },
    /// Of a web identity, a container or an instance. The library fetches and renews them.
    Role,
}

struct Endpoint(String);

impl FromStr for Endpoint {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Endpoint, Self::Err> {
        let is_plain = |url: &url::Url| {
            let has_more = !url.username().is_empty() || url.password().or(url.query()).or(url.fragment()).is_some();
            matches!(url.scheme(), "http" | "https") && !has_more
        };
        let url = url::Url::parse(text).ok().filter(is_plain);
        url.map(|url| Endpoint(url.into())).ok_or("expected an endpoint such as https://host:9000, without a user")
    }
}

/// Checks what can be known before the secrets are fetched.
pub fn check(settings: &Settings) -> Result<()> {
    settings.get::<Endpoint>("endpoint").and(settings.get::<bool>("anonymous")).map(drop)
}

fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}

fn refusal<T>(message: impl Into<String>) -> Result<T> {
    Err(SqlState::SOURCE_FAILED.error(message))
}

impl Access {
    pub fn find(settings: Option<&Settings>) -> Result<Access> {
        let given = |name| settings.map_or(Ok(None), |settings| settings.get::<String>(name));
        let profile = profile();
        let usual = |variables: [&str; 2], key| variables.into_iter().find_map(variable).or(profile.get(key).cloned());
        let region = given("region")?.or_else(|| usual(["AWS_REGION", "AWS_DEFAULT_REGION"], "region"));
        if region.iter().flat_map(|region| region.bytes()).any(|c| !c.is_ascii_alphanumeric() && !b"-_".contains(&c)) {
            return refusal("the region is not a name such as eu-west-1");
        }
        let endpoint =
            given("endpoint")?.or_else(|| usual(["AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL"], "endpoint_url"));
        let endpoint = endpoint.map(|text| text.parse::<Endpoint>().or_else(refusal)).transpose()?;
        Ok(Access { region, endpoint: endpoint.map(|it| it.0), credentials: Credentials::find(settings, &profile)? })
    }

    pub fn client(&self, bucket: &str) -> Result<AmazonS3> {
        let backoff =
            BackoffConfig { init_backoff: Duration::from_millis(50), max_backoff: Duration::from_secs(1), base: 3.0 };
        let mut builder = AmazonS3Builder::from_env()
            .with_bucket_name(bucket)
            .with_retry(RetryConfig { backoff, max_retries: 3, retry_timeout: Duration::from_secs(60) })
            .with_config(Key::Client(ClientConfigKey::ConnectTimeout), "2s")
            // Each step of a request has a deadline of its own.
            .with_config(Key::Client(ClientConfigKey::Timeout), "1h")
            .with_allow_http(self.endpoint.as_ref().is_some_and(|endpoint| endpoint.starts_with("http:")))
            .with_skip_signature(self.credentials == Credentials::Anonymous);
        let metadata = variable("AWS_EC2_METADATA_SERVICE_ENDPOINT").map(|url| url.trim_end_matches('/').to_owned());
        for (key, value) in
            [(Key::Region, &self.region), (Key::S3Endpoint, &self.endpoint), (Key::MetadataEndpoint, &metadata)]
        {
            if let Some(value) = value {
                builder = builder.with_config(key, value);
            }
        }
        let (key_id, secret_key, token) = match &self.credentials {
            Credentials::Keys { id, secret, token } => (id.clone(), secret.clone(), token.clone()),
            _ => Default::default(),
        };
        if self.credentials != Credentials::Role {
            let keys = StaticCredentialProvider::new(AwsCredential { key_id, secret_key, token });
            builder = builder.with_credentials(Arc::new(keys));
        }
        builder.build().or_else(|error| refusal(error.to_string()))
    }
}

impl Credentials {
    fn find(settings: Option<&Settings>, profile: &HashMap<String, String>) -> Result<Credentials> {
        if let Some(settings) = settings {
            let [id, secret, token] = KEYS.map(|name| settings.secret(name));
            match (
                settings.get("anonymous")?.unwrap_or(false),
                Credentials::keys([id?, secret?, token?], "the connection")?,
            ) {
                (true, Some(_)) => return refusal("the connection is anonymous and also has keys"),
                (true, None) => return Ok(Credentials::Anonymous),
                (false, Some(keys)) => return Ok(keys),
                (false, None) => {}
            }
        }
        let exported = KEYS.map(|name| variable(&format!("AWS_{}", name.to_uppercase())));
        if let Some(keys) = Credentials::keys(exported, "the environment")? {
            return Ok(keys);
        }
        if variable("AWS_WEB_IDENTITY_TOKEN_FILE").and(variable("AWS_ROLE_ARN")).is_some() {
            return Ok(Credentials::Role);
        }
        if let Some(keys) =
            Credentials::keys(KEYS.map(|name| profile.get(&format!("aws_{name}")).cloned()), "the profile")?
        {
            return Ok(keys);
        }
        // To go on would be to read as someone else than the profile means.
        let is_indirect = ["role_arn", "sso_session", "sso_start_url", "credential_process"]
            .iter()
            .any(|key| profile.contains_key(*key));
        if is_indirect || variable("AWS_PROFILE").is_some() {
            return refusal("the AWS profile holds no keys; set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY");
        }
        let in_container =
            ["RELATIVE", "FULL"].iter().any(|uri| variable(&format!("AWS_CONTAINER_CREDENTIALS_{uri}_URI")).is_some());
        if !in_container && variable("AWS_EC2_METADATA_DISABLED").is_some_and(|flag| flag.eq_ignore_ascii_case("true"))
        {
            return refusal(
                "there are no credentials; give a connection keys or anonymous = true, or set AWS_ACCESS_KEY_ID",
            );
        }
        Ok(Credentials::Role)
    }

    fn keys(keys: [Option<String>; 3], place: &str) -> Result<Option<Credentials>> {
        // They go into headers.
        if keys.iter().flatten().flat_map(|key| key.chars()).any(|c| c.is_control()) {
            return refusal(format!("a key in {place} holds a control character"));
        }
        match keys {
            [Some(id), Some(secret), token] => Ok(Some(Credentials::Keys { id, secret, token })),
            [None, None, None] => Ok(None),
            _ => refusal(format!("{place} needs both access_key_id and secret_access_key")),
        }
    }
}

/// The settings of the profile that is chosen, in the two files of Amazon's tools.
fn profile() -> HashMap<String, String> {
    let name = variable("AWS_PROFILE").unwrap_or("default".into());
    let mut settings = HashMap::new();
    for (path, usual) in [("AWS_CONFIG_FILE", ".aws/config"), ("AWS_SHARED_CREDENTIALS_FILE", ".aws/credentials")] {
        let path = variable(path).map(PathBuf::from).or_else(|| Some(std::env::home_dir()?.join(usual)));
        let (text, mut chosen) = (path.and_then(|path| std::fs::read_to_string(path).ok()).unwrap_or_default(), false);
        for line in text.lines().map(str::trim) {
            if let Some((section, _)) = line.strip_prefix('[').and_then(|rest| rest.split_once(']')) {
                chosen = section.strip_prefix("profile ").unwrap_or(section).trim() == name;
            } else if let Some((key, value)) = line.split_once('=').filter(|_| chosen) {
                settings.insert(key.trim().to_lowercase(), value.trim().to_owned());
            }
        }
    }
    settings
}
