//! Where a broker is, and how to log in there.

use std::fmt::Display;

use keyway_protocol::{Error, Result, SqlState};
use rumqttc::{AsyncClient, ConnectionError, MqttOptions, NetworkOptions, TlsConfiguration, Transport};
use url::Url;

use crate::Settings;
use crate::manifest::Property;
use crate::tls::{self, Mode, Tls};

pub const PROPERTIES: &[Property] = &[
    Property::optional("user", "Who logs in."),
    Property::secret("password", "That user's password."),
    Property::optional(
        "sslmode",
        "verify-full, verify-ca or require for mqtts://; disable lets mqtt:// send a password.",
    ),
    tls::ROOTS,
    tls::CERTIFICATE,
    tls::KEY,
    Property::optional("session_expiry", "The seconds for which the broker keeps messages for a node that is away."),
];

const SESSION_EXPIRY: u32 = 30 * 86_400;
const KEEP_ALIVE_SECONDS: u16 = 15;

pub struct Broker {
    host: String,
    port: u16,
    user: Option<String>,
    tls: Option<Tls>,
    /// Whether a password would travel in the clear without anyone having asked for that.
    exposes_password: bool,
    pub session_expiry: u32,
    settings: Settings,
}

impl Broker {
    pub fn new(settings: Settings) -> Result<Broker> {
        let is_bare = |url: &Url| {
            let has_login = !url.username().is_empty() || url.password().is_some();
            url.has_host() && !has_login && matches!(url.path(), "" | "/") && url.query().or(url.fragment()).is_none()
        };
        let url = Url::parse(settings.url()).ok().filter(is_bare).ok_or_else(|| {
            settings.bad_url("the URL must be like mqtt://host:port; a login goes in the keys user and password")
        })?;
        let (host, is_secure) = (url.host_str().unwrap_or_default().trim_matches(['[', ']']), url.scheme() == "mqtts");
        let (mode, roots) = (settings.get::<Mode>("sslmode")?, settings.file("sslrootcert"));
        let identity = tls::identity(&settings, settings.file("sslcert"), settings.file("sslkey"))?;
        let tls = match (is_secure, mode) {
            (false, None | Some(Mode::Disable)) if roots.is_none() && identity.is_none() => None,
            (false, _) => return Err(settings.bad_url("for TLS, begin the URL with mqtts://")),
            (true, Some(Mode::Disable | Mode::Prefer)) => return Err(settings.bad_url("mqtts:// always uses TLS")),
            (true, Some(Mode::VerifyCa)) if roots.is_none() => {
                return Err(settings.bad_url("verify-ca needs sslrootcert"));
            }
            (true, mode) => Some(Tls { mode: mode.unwrap_or(Mode::VerifyFull), roots, identity }),
        };
        Ok(Broker {
            host: host.into(),
            port: url.port().unwrap_or(if is_secure { 8883 } else { 1883 }),
            user: settings.get("user")?,
            exposes_password: !is_secure && !tls::is_local(host) && mode.is_none(),
            tls,
            session_expiry: settings.get("session_expiry")?.unwrap_or(SESSION_EXPIRY),
            settings,
        })
    }

    /// Reads the password and the certificates anew.
    pub fn options(&self, client_id: &str) -> Result<MqttOptions> {
        let (mut options, mut network) =
            (MqttOptions::new(client_id, rumqttc::Broker::tcp(&self.host, self.port)), NetworkOptions::new());
        network.set_tcp_nodelay(true);
        options.set_network_options(network).set_keep_alive(KEEP_ALIVE_SECONDS);
        match (&self.user, self.settings.secret("password")?) {
            (_, Some(_)) if self.exposes_password => {
                let advice = "use mqtts://, or set sslmode = \"disable\"";
                return Err(self.settings.bad_url(format!("the password would travel in the clear; {advice}")));
            }
            (Some(user), Some(password)) => options.set_credentials(user, password),
            (Some(user), None) => options.set_username(user),
            (None, Some(password)) => options.set_password(password),
            (None, None) => &mut options,
        };
        if let Some(tls) = &self.tls {
            let config = tls.config().map_err(|why| self.failure(why))?;
            options.set_transport(Transport::Tls(TlsConfiguration::Rustls(config.into())));
        }
        Ok(options)
    }

    /// Leaves no session behind.
    pub async fn try_login(&self) -> Result<()> {
        let (client, mut events) = AsyncClient::builder(self.options("")?).build();
        events.poll().await.map_err(|cause| self.lost(cause))?;
        _ = client.try_disconnect_now();
        _ = events.poll().await;
        Ok(())
    }

    pub fn lost(&self, cause: ConnectionError) -> Error {
        match cause {
            ConnectionError::ConnectionRefused(code) => self.failure(format_args!("it refuses the login ({code:?})")),
            cause => self.failure(cause),
        }
    }

    pub fn failure(&self, cause: impl Display) -> Error {
        SqlState::SOURCE_UNAVAILABLE.error(format!("the broker at {} port {}: {cause}", self.host, self.port))
    }
}
