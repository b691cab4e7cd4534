//! Where a server is and how to log in there, from a connection's URL and properties.

use std::collections::BTreeMap;
use std::path::PathBuf;

use keyway_protocol::Result;

use super::parameters::parameters;
use crate::Settings;
use crate::database::{CONNECT_TIMEOUT, POOL_SIZE};
use crate::manifest::Property;
use crate::tls::{self, Mode, Tls};

pub const PROPERTIES: &[Property] = &[
    Property::optional("user", "Who logs in, in place of the URL's user."),
    Property::secret("password", "In place of the URL's password."),
    Property::optional(
        "sslmode",
        "disable, prefer, require, verify-ca or verify-full. By default verify-full, and disable within one machine.",
    ),
    tls::ROOTS,
    tls::CERTIFICATE,
    tls::KEY,
    POOL_SIZE,
    CONNECT_TIMEOUT,
];

pub struct Address {
    pub host: String,
    pub port: u16,
    /// The path that stands in the host's place.
    pub socket: Option<PathBuf>,
    pub user: String,
    pub tls: Tls,
    parameters: BTreeMap<&'static str, String>,
    settings: Settings,
}

impl Address {
    /// `extras` are the URL's parameters that only one database has.
    pub fn new(settings: &Settings, default_port: u16, extras: &[&'static str]) -> Result<Address> {
        let mut parameters = parameters(settings.url(), extras).map_err(|why| settings.bad_url(why))?;
        for name in ["user", "sslmode", "sslrootcert", "sslcert", "sslkey"] {
            parameters.extend(settings.get::<String>(name)?.map(|value| (name, value)));
        }
        let get = |name| parameters.get(name).map(String::as_str);
        let host = get("host").unwrap_or("localhost").trim_matches(['[', ']']).to_owned();
        let socket = host.contains('/').then(|| settings.path(&host));
        let port = get("port").map_or(Ok(default_port), str::parse).map_err(|_| settings.bad_url("invalid port"))?;
        let user = get("user").ok_or_else(|| settings.bad_url("name a user, in the URL or with the key \"user\""))?;

        let file = |name| get(name).map(|path| settings.path(path));
        let roots = file("sslrootcert").filter(|_| get("sslrootcert") != Some("system"));
        let identity = tls::identity(settings, file("sslcert"), file("sslkey"))?;
        let mode = match get("sslmode").map(str::parse).transpose().map_err(|why| settings.bad_url(why))? {
            _ if socket.is_some() => Mode::Disable,
            Some(Mode::Prefer | Mode::Require) if roots.is_some() => Mode::VerifyCa,
            // Anyone can get a certificate from one of the system's authorities.
            Some(Mode::VerifyCa) if roots.is_none() => return Err(settings.bad_url("verify-ca needs sslrootcert")),
            Some(mode) => mode,
            None if tls::is_local(&host) && get("sslrootcert").is_none() && identity.is_none() => Mode::Disable,
            None => Mode::VerifyFull,
        };
        let (user, tls) = (user.into(), Tls { mode, roots, identity });
        Ok(Address { host, port, socket, user, tls, parameters, settings: settings.clone() })
    }

    pub fn parameter(&self, name: &str) -> Option<&str> {
        self.parameters.get(name).map(String::as_str)
    }

    pub fn password(&self) -> Result<Option<String>> {
        Ok(self.settings.secret("password")?.or_else(|| self.parameter("password").map(Into::into)))
    }
}
