//! The way to an outside connector: its address, TLS and token, and what its failures mean.

use std::collections::BTreeMap;
use std::error::Error as _;
use std::num::NonZero;
use std::sync::{Arc, OnceLock};
use std::task::{Context, Poll};
use std::time::Duration;

use arrow_flight::flight_service_client::FlightServiceClient;
use futures::FutureExt;
use futures::future::BoxFuture;
use hyper_util::rt::TokioIo;
use keyway_protocol::{Error, Result, SqlState};
use rustls::pki_types::ServerName;
use tokio::net::TcpStream;
use tokio_rustls::TlsConnector;
use tokio_util::either::Either;
use tonic::transport::{Channel, Endpoint, Uri};
use tonic::{Code, Status};
use url::Url;

use super::messages::{MAX_MESSAGE, Request};
use crate::Settings;
use crate::database::network::socket::{keep_alive, unavailable};
use crate::manifest::{Offer, Property};
use crate::tls::{self, Mode, Tls};

pub const PROPERTIES: &[Property] = &[
    Property::secret("token", "Sent with each call, as a bearer token."),
    tls::ROOTS,
    tls::CERTIFICATE,
    tls::KEY,
    Property::optional("allow_plaintext", "Whether grpc:// may name another machine. By default it may not."),
    Property::optional("connect_timeout", "The seconds that connecting and the manifest may take. By default 10."),
];

/// What the program may send ahead of a reader. The connection's own window is as wide as can be, so that results
/// which nobody reads hold up no others.
const READ_AHEAD: u32 = 4 << 20;
const WIDEST_WINDOW: u32 = i32::MAX as u32;
/// Of the program's own words in an error. Python's end with a traceback.
const SHOWN_CHARACTERS: usize = 400;

pub struct Link {
    pub settings: Settings,
    /// The program's own, from the URL's query.
    properties: BTreeMap<String, String>,
    dialer: Dialer,
    endpoint: Endpoint,
    patience: Duration,
    /// All calls share it. It connects again by itself.
    channel: OnceLock<Channel>,
}

impl Link {
    pub fn new(settings: Settings) -> Result<Link> {
        let misshapen = || settings.bad_url("the URL must be like grpc+tls://host:port or grpc://host:port?name=value");
        let url = Url::parse(settings.url()).map_err(|_| misshapen())?;
        let is_bare = url.username().is_empty() && url.password().is_none() && url.fragment().is_none();
        let (Some(host), Some(port), "" | "/", true) = (url.host_str(), url.port(), url.path(), is_bare) else {
            return Err(misshapen());
        };
        let origin = |scheme| format!("{scheme}://{host}:{port}").parse::<Uri>().map_err(|_| misshapen());
        let host = host.trim_matches(['[', ']']).to_owned();
        let tls = tls(&settings, &host, url.scheme() == "grpc+tls")?;
        let patience =
            Duration::from_secs(settings.get::<NonZero<u16>>("connect_timeout")?.map_or(10, |it| it.get().into()));
        // TLS is the dialer's work, so the endpoint itself is plain.
        let endpoint = Endpoint::from(origin("http")?)
            .origin(origin(if tls.is_some() { "https" } else { "http" })?)
            .connect_timeout(patience)
            .initial_stream_window_size(READ_AHEAD)
            .initial_connection_window_size(WIDEST_WINDOW)
            .max_frame_size(1 << 20);
        let (properties, dialer) = (url.query_pairs().into_owned().collect(), Dialer { host, port, tls });
        Ok(Link { settings, properties, dialer, endpoint, patience, channel: OnceLock::new() })
    }

    pub fn request(&self) -> Request {
        Request { properties: self.properties.clone(), ..Request::default() }
    }

    pub fn check_properties(&self, offer: &Offer) -> Result<()> {
        let known = Vec::from_iter(offer.properties.iter().map(|property| property.name.as_str()));
        if self.properties.keys().any(|name| !known.contains(&name.as_str())) {
            let message = format!("the URL has a property that {:?} does not take; it takes {known:?}", offer.name);
            return Err(self.settings.bad_url(message));
        }
        let missing = offer.properties.iter().find(|it| it.required && !self.properties.contains_key(&it.name));
        missing.map_or(Ok(()), |it| Err(self.settings.bad_url(format!("the URL needs ?{}=…", it.name))))
    }

    pub async fn call<M, T, F: Future<Output = Result<T, Status>>>(
        &self,
        message: M,
        call: impl FnOnce(FlightServiceClient<Channel>, tonic::Request<M>) -> F,
    ) -> Result<T> {
        let mut request = tonic::Request::new(message);
        if let Some(token) = self.settings.secret("token")? {
            let unfit = |_| SqlState::BAD_CONFIGURATION.error("the token must be printable ASCII");
            request.metadata_mut().insert("authorization", format!("Bearer {token}").parse().map_err(unfit)?);
        }
        // Not on the caller's runtime, which may end, or be busy with a join for minutes.
        let runtime = crate::workers::runtime()?;
        let channel = self.channel.get_or_init(|| {
            let _within = runtime.enter();
            self.endpoint.connect_with_connector_lazy(self.dialer.clone())
        });
        let client = FlightServiceClient::new(channel.clone()).max_decoding_message_size(MAX_MESSAGE);
        call(client, request).await.map_err(|status| self.failure(&status))
    }

    pub async fn promptly<T>(&self, call: impl Future<Output = Result<T>>) -> Result<T> {
        let late = |_| unavailable(format_args!("the connector did not answer within {:?}", self.patience));
        tokio::time::timeout(self.patience, call).await.map_err(late)?
    }

    pub fn failure(&self, status: &Status) -> Error {
        // Only a status that was made on this side has a cause.
        if let Some(cause) = std::iter::successors(status.source(), |cause| (*cause).source()).last() {
            return unavailable(format_args!("the connector cannot be reached, or was lost: {cause}"));
        }
        let token = self.settings.secret("token").ok().flatten().filter(|token| !token.is_empty());
        let said = token.map_or_else(|| status.message().into(), |token| status.message().replace(&token, "…"));
        let said = String::from_iter(said.chars().take(SHOWN_CHARACTERS));
        match status.code() {
            Code::Unavailable | Code::Cancelled => unavailable(format_args!("the connector is unavailable: {said}")),
            Code::Unauthenticated => super::broken(format_args!("refuses the connection's `token`: {said}")),
            _ => super::broken(format_args!("failed: {said}")),
        }
    }
}

fn tls(settings: &Settings, host: &str, is_asked_for: bool) -> Result<Option<Tls>> {
    let identity = tls::identity(settings, settings.file("sslcert"), settings.file("sslkey"))?;
    let (roots, is_allowed) = (settings.file("sslrootcert"), settings.get("allow_plaintext")?.unwrap_or(false));
    if is_asked_for {
        Ok(Some(Tls { mode: Mode::VerifyFull, roots, identity }))
    } else if roots.is_some() || identity.is_some() {
        Err(settings.bad_url("certificates are for grpc+tls://"))
    } else if tls::is_local(host) || is_allowed {
        Ok(None)
    } else {
        Err(settings.bad_url("another machine is reached by grpc+tls://, unless allow_plaintext = true"))
    }
}

/// Opens the channel's connections.
#[derive(Clone)]
struct Dialer {
    host: String,
    port: u16,
    tls: Option<Tls>,
}

impl tower_service::Service<Uri> for Dialer {
    type Response = TokioIo<Either<TcpStream, tokio_rustls::client::TlsStream<TcpStream>>>;
    type Error = Box<dyn std::error::Error + Send + Sync>;
    type Future = BoxFuture<'static, Result<Self::Response, Self::Error>>;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), Self::Error>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, _: Uri) -> Self::Future {
        let Dialer { host, port, tls } = self.clone();
        let dialing = async move {
            let stream = TcpStream::connect((&*host, port)).await?;
            keep_alive(&stream)?;
            let Some(tls) = tls else { return Ok(TokioIo::new(Either::Left(stream))) };
            let mut config = tokio::task::spawn_blocking(move || tls.config()).await??;
            config.alpn_protocols = vec!["h2".into()];
            let secured = TlsConnector::from(Arc::new(config)).connect(ServerName::try_from(host)?, stream).await;
            Ok(TokioIo::new(Either::Right(secured.map_err(|why| format!("TLS failed: {why}; see sslrootcert"))?)))
        };
        dialing.boxed()
    }
}
