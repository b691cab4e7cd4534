//! Connection URLs and their options.

use std::fmt;
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use keyway_protocol::frame::DEFAULT_PORT;
use keyway_protocol::{Error, Result, SqlState};
use keyway_tls::Fingerprint;
use percent_encoding::{NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};

/// An option of a URL or a connection string.
#[derive(Clone, Copy, Debug)]
pub struct ConfigOption {
    pub name: &'static str,
    pub default: &'static str,
    pub description: &'static str,
    /// Its value is never shown or written to a file.
    pub is_secret: bool,
}

/// Where to connect, and as whom.
#[derive(Clone, PartialEq)]
pub struct Config {
    /// Each as `host:port`. Any that answers will do.
    pub hosts: Vec<String>,
    pub tablespace: Option<String>,
    pub user: Option<String>,
    pub password: Option<String>,
    /// In place of a user and password.
    pub token: Option<String>,
    /// `None` is TLS, unless all hosts are on loopback and no other `tls` option is given.
    pub tls: Option<bool>,
    pub tls_ca: Option<String>,
    pub tls_fingerprint: Vec<Fingerprint>,
    pub tls_name: Option<String>,
    pub tls_cert: Option<String>,
    pub tls_key: Option<String>,
    /// Columns that must be keys of the tablespace.
    pub key: Vec<String>,
    pub zone: Option<String>,
    pub connect_timeout: Option<Duration>,
    pub network_timeout: Option<Duration>,
    /// Whether to connect to the members that the hosts tell of, too.
    pub direct: bool,
    /// Whether a result may lack the rows of sources and nodes that do not answer. It then has a warning.
    pub partial: bool,
    pub partial_deadline: Option<Duration>,
    /// From a `splout:` URL, under which a double-quoted word that names no column is a string.
    pub splout: bool,
}

impl Default for Config {
    fn default() -> Self {
        let mut config = Config {
            hosts: Vec::new(),
            tablespace: None,
            user: None,
            password: None,
            token: None,
            tls: None,
            tls_ca: None,
            tls_fingerprint: Vec::new(),
            tls_name: None,
            tls_cert: None,
            tls_key: None,
            key: Vec::new(),
            zone: None,
            connect_timeout: None,
            network_timeout: None,
            direct: true,
            partial: false,
            partial_deadline: None,
            splout: false,
        };
        for option in Config::OPTIONS.iter().filter(|option| !option.default.is_empty()) {
            config.set(option.name, option.default).expect("defaults are valid");
        }
        config
    }
}

fn invalid(message: String) -> Error {
    SqlState::CANNOT_CONNECT.error(message)
}

const fn option(name: &'static str, default: &'static str, description: &'static str) -> ConfigOption {
    ConfigOption { name, default, description, is_secret: false }
}

const fn secret(name: &'static str, description: &'static str) -> ConfigOption {
    ConfigOption { name, default: "", description, is_secret: true }
}

impl Config {
    pub const OPTIONS: &[ConfigOption] = &[
        option("user", "", "The user's name. A public tablespace needs none"),
        secret("password", "The user's password"),
        secret("token", "A token, in place of a user and password"),
        option("tablespace", "", "The tablespace in which bare table names are found"),
        option("key", "", "A key column that the tablespace must have. Never needed; may be repeated"),
        option("zone", "", "The time zone in which the server reads and works on instants; else UTC, or the JVM's"),
        option("connect_timeout", "10", "Seconds to wait for a host to accept a session; 0 for no limit"),
        option("network_timeout", "60", "Seconds of silence after which the server counts as lost; 0 for no limit"),
        option("direct", "true", "Whether to connect to the other nodes of a cluster too, or only to the given hosts"),
        option("partial", "false", "Whether a result may lack, with a warning, the rows of what does not answer"),
        option("partial_deadline", "10", "Seconds that a partial result waits for a source or node; 0 for no limit"),
        option("tls", "auto", "Whether to use TLS: true, false, or auto for all but loopback"),
        option("tls_ca", "", "A PEM file of the authorities that sign the nodes' certificates; else the system's"),
        option(
            "tls_fingerprint",
            "",
            "The SHA-256 of a node's certificate, in place of tls_ca; or several, with commas",
        ),
        option("tls_name", "", "The name that the nodes' certificates must have; else the one that is dialled"),
        option("tls_cert", "", "A PEM file with a certificate that signs in as the user that it names"),
        option("tls_key", "", "A PEM file with the key of tls_cert, unless that holds it too"),
    ];

    /// Whether the URL's scheme is Keyway's.
    pub fn accepts(url: &str) -> bool {
        scheme(url).is_some()
    }

    /// Reads `[jdbc:]keyway://[user[:password]@]host[:port][,…][/tablespace][?option=value&…]`.
    pub fn parse(url: &str) -> Result<Config> {
        // No message repeats the URL, which may hold a password.
        let (splout, rest) =
            scheme(url).ok_or_else(|| invalid("a Keyway URL has the form keyway://HOST:PORT/TABLESPACE".into()))?;
        let (location, options) = rest.split_once('?').unwrap_or((rest, ""));
        let (authority, path) = location.split_once('/').unwrap_or((location, ""));
        let (credentials, hosts) = authority.rsplit_once('@').unwrap_or(("", authority));

        let mut config = Config { splout, ..Config::default() };
        config.set_hosts(hosts)?;
        let (user, password) = credentials.split_once(':').unwrap_or((credentials, ""));
        for (name, value) in [("user", user), ("password", password), ("tablespace", path.trim_end_matches('/'))] {
            config.set(name, &decode(value)?)?;
        }
        for pair in options.split('&').filter(|pair| !pair.is_empty()) {
            let (name, value) =
                pair.split_once('=').ok_or_else(|| invalid("each option of a URL has the form name=value".into()))?;
            let unquoted = value.strip_prefix('\'').and_then(|value| value.strip_suffix('\''));
            config.set(name, &decode(unquoted.unwrap_or(value))?)?;
        }
        Ok(config)
    }

    /// Takes hosts separated by commas, each with or without a port.
    pub fn set_hosts(&mut self, hosts: &str) -> Result<()> {
        self.hosts = hosts.split(',').map(str::trim).map(with_port).collect::<Result<_>>()?;
        Ok(())
    }

    /// The value of one of [`Self::OPTIONS`], as text.
    pub fn get(&self, name: &str) -> Option<String> {
        let seconds = |time: Option<Duration>| Some(time.unwrap_or_default().as_secs_f32().to_string());
        match name {
            "user" => self.user.clone(),
            "password" => self.password.clone(),
            "token" => self.token.clone(),
            "tablespace" => self.tablespace.clone(),
            "key" => self.key.first().cloned(),
            "zone" => self.zone.clone(),
            "connect_timeout" => seconds(self.connect_timeout),
            "network_timeout" => seconds(self.network_timeout),
            "direct" => Some(self.direct.to_string()),
            "partial" => Some(self.partial.to_string()),
            "partial_deadline" => seconds(self.partial_deadline),
            "tls" => Some(self.tls.map_or("auto".into(), |tls| tls.to_string())),
            "tls_ca" => self.tls_ca.clone(),
            "tls_fingerprint" => self.tls_fingerprint.iter().map(ToString::to_string).reduce(|a, b| a + "," + &b),
            "tls_name" => self.tls_name.clone(),
            "tls_cert" => self.tls_cert.clone(),
            "tls_key" => self.tls_key.clone(),
            _ => None,
        }
    }

    /// The value of HTTP's `Authorization` header.
    pub fn authorization(&self) -> Result<Option<String>> {
        Ok(match (&self.token, &self.user, &self.password) {
            (Some(_), _, Some(_)) => return Err(invalid("give either a token or a password, not both".into())),
            (Some(token), ..) if !token.bytes().all(|byte| byte.is_ascii_graphic()) => {
                return Err(invalid("a token has only ASCII's letters, digits and signs".into()));
            }
            (Some(token), ..) => Some(format!("Bearer {token}")),
            (None, None, None) => None,
            (None, user, password) => {
                let [user, password] = [user, password].map(|text| text.as_deref().unwrap_or_default());
                Some(format!("Basic {}", BASE64_STANDARD.encode(format!("{user}:{password}"))))
            }
        })
    }

    /// Sets one of [`Self::OPTIONS`]. Names match without regard to case, and empty text is no value.
    pub fn set(&mut self, name: &str, value: &str) -> Result<()> {
        let text = (!value.is_empty()).then(|| value.to_owned());
        let seconds = || {
            let time = value.parse().ok().and_then(|seconds| Duration::try_from_secs_f32(seconds).ok());
            let time = time.ok_or_else(|| invalid(format!("{name} takes a number of seconds, not {value:?}")))?;
            Ok::<_, Error>(Some(time).filter(|time| !time.is_zero()))
        };
        let flag = || {
            let flag = value.to_ascii_lowercase().parse();
            flag.map_err(|_| invalid(format!("{name} takes true or false, not {value:?}")))
        };
        match name.to_ascii_lowercase().as_str() {
            "user" => self.user = text,
            "password" => self.password = text,
            "token" => self.token = text,
            "tablespace" => self.tablespace = text,
            "key" => self.key.extend(text),
            "zone" => self.zone = text,
            "connect_timeout" => self.connect_timeout = seconds()?,
            "network_timeout" => self.network_timeout = seconds()?,
            "direct" => self.direct = flag()?,
            "partial" => self.partial = flag()?,
            "partial_deadline" => self.partial_deadline = seconds()?,
            "tls" if value.is_empty() || value.eq_ignore_ascii_case("auto") => self.tls = None,
            "tls" => self.tls = Some(flag()?),
            "tls_ca" => self.tls_ca = text,
            "tls_fingerprint" => {
                let pins = text.iter().flat_map(|pins| pins.split(',')).map(|pin| pin.trim().parse());
                self.tls_fingerprint = pins.collect::<Result<_, &str>>().map_err(|why| invalid(why.into()))?;
            }
            "tls_name" => self.tls_name = text,
            "tls_cert" => self.tls_cert = text,
            "tls_key" => self.tls_key = text,
            _ => {
                let known: Vec<_> = Config::OPTIONS.iter().map(|option| option.name).collect();
                return Err(invalid(format!("unknown option {name:?}; the options are {}", known.join(", "))));
            }
        }
        Ok(())
    }
}

/// Checks a host, and gives it as `host:port`.
pub(crate) fn with_port(host: &str) -> Result<String> {
    let parts = host.rsplit_once(':').filter(|_| !host.ends_with(']'));
    let (name, port) = parts.map_or((host, Ok(DEFAULT_PORT)), |(name, port)| (name, port.parse()));
    let plain = |c: char| c.is_alphanumeric() || "-._".contains(c);
    let bracketed = name.strip_prefix('[').and_then(|name| name.strip_suffix(']'));
    let valid = match bracketed {
        Some(address) => address.parse::<std::net::Ipv6Addr>().is_ok(),
        None => !name.is_empty() && name.chars().all(plain),
    };
    let port = port.ok().filter(|_| valid);
    port.map(|port| format!("{name}:{port}"))
        .ok_or_else(|| invalid("a server is written as HOST or HOST:PORT, with an IPv6 address in brackets".into()))
}

fn scheme(url: &str) -> Option<(bool, &str)> {
    match url.strip_prefix("jdbc:").unwrap_or(url).split_once("://")? {
        ("keyway", rest) => Some((false, rest)),
        ("splout", rest) => Some((true, rest)),
        _ => None,
    }
}

fn decode(text: &str) -> Result<String> {
    let decoded = percent_decode_str(text).decode_utf8();
    Ok(decoded.map_err(|_| invalid("a %-escape in the URL is not UTF-8".into()))?.into())
}

pub(crate) fn encode(text: &str) -> impl fmt::Display {
    const RESERVED: &percent_encoding::AsciiSet = &NON_ALPHANUMERIC.remove(b'_').remove(b'-').remove(b'.');
    utf8_percent_encode(text, RESERVED)
}

/// A URL with everything but the password and the token.
impl fmt::Display for Config {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (scheme, tablespace) = (if self.splout { "splout" } else { "keyway" }, self.tablespace.as_deref());
        write!(f, "{scheme}://{}/{}", self.hosts.join(","), encode(tablespace.unwrap_or_default()))?;
        let default = Config::default();
        let changed = |name| Some((name, self.get(name).filter(|value| default.get(name).as_ref() != Some(value))?));
        let names = Config::OPTIONS.iter().filter(|option| !option.is_secret).map(|option| option.name);
        let options = names.filter(|name| !["tablespace", "key"].contains(name)).filter_map(changed);
        for (index, (name, value)) in options.chain(self.key.iter().map(|key| ("key", key.clone()))).enumerate() {
            write!(f, "{}{name}={}", if index == 0 { '?' } else { '&' }, encode(&value))?;
        }
        Ok(())
    }
}

impl fmt::Debug for Config {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Config({self})")
    }
}
