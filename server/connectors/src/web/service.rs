//! A connection to a web service. Every request goes through here, to no host but those that it lists.

use std::num::NonZero;
use std::time::{Duration, SystemTime};

use keyway_protocol::{Error, Result, SqlState};
use percent_encoding::percent_decode_str;
use reqwest::header::{self, HeaderMap, HeaderName, HeaderValue};
use reqwest::{Client, Proxy, RequestBuilder, Response, StatusCode, redirect};
use tokio::sync::OnceCell;
use url::{Origin, Url};

use super::cache::Cache;
use super::failed;
use super::reply::Reply;
use crate::Settings;
use crate::manifest::Property;
use crate::tls::{self, Mode, Tls};

pub const PROPERTIES: &[Property] = &[
    Property::secret("token", "Sent as a bearer token."),
    Property::optional("user", "For HTTP Basic authentication."),
    Property::secret("password", "For HTTP Basic authentication."),
    Property::secret("headers", "Lines of the form Name: value."),
    Property::optional("hosts", "Other origins that redirects and next links may lead to. They are sent no secret."),
    Property::secret("proxy", "The URL of an HTTP proxy."),
    tls::ROOTS,
    Property::optional("timeout", "The seconds that one request may take; 30 by default."),
    Property::optional("retries", "How often a failed request is repeated; 3 by default."),
    Property::optional("max_reply_mb", "The largest reply; 64 by default."),
    Property::optional("cache_mb", "The room for the replies of sources with a cache; 64 by default."),
];

const MAX_REDIRECTS: usize = 5;
const CONNECT_WITHIN: Duration = Duration::from_secs(10);
const FIRST_PAUSE: Duration = Duration::from_millis(100);
const LONGEST_PAUSE: Duration = Duration::from_secs(60);
/// A page's text must fit the offsets of one array.
const MAX_REPLY_MB: usize = 1024;

pub struct Service {
    /// Without credentials and query.
    pub base: Url,
    /// Of the connection's URL, where a key may be.
    query: Vec<String>,
    /// The user and the password in the connection's URL.
    login: (String, Option<String>),
    others: Vec<Origin>,
    settings: Settings,
    client: OnceCell<Client>,
    timeout: Duration,
    retries: u8,
    max_reply: usize,
    pub cache: Cache,
}

enum Failure {
    Lasting(Error),
    /// With the pause that the service asks for.
    Passing(String, Option<Duration>),
}

impl From<Error> for Failure {
    fn from(error: Error) -> Failure {
        Failure::Lasting(error)
    }
}

/// The library's own message holds the URL.
impl From<reqwest::Error> for Failure {
    fn from(error: reqwest::Error) -> Failure {
        let error = error.without_url();
        let causes = std::iter::successors(Some(&error as &dyn std::error::Error), |cause| cause.source());
        let cause = causes.last().map(ToString::to_string).unwrap_or_default();
        let what = if error.is_connect() { "cannot be reached" } else { "broke off" };
        Failure::Passing(format!("the service {what} ({cause})"), None)
    }
}

impl Service {
    pub fn new(settings: Settings) -> Result<Service> {
        let mut base = Url::parse(settings.url()).map_err(|why| settings.bad_url(why))?;
        let decoded = |text| percent_decode_str(text).decode_utf8_lossy().into_owned();
        let login = (decoded(base.username()), base.password().map(decoded));
        let query = base.query().into_iter().flat_map(|query| query.split('&')).map(String::from).collect();
        base.set_query(None);
        base.set_fragment(None);
        _ = (base.set_password(None), base.set_username(""));
        let origin = |text: &str| {
            let is_origin = |url: &Url| url.path() == "/" && ["http", "https"].contains(&url.scheme());
            let wrong = || settings.bad_url("`hosts` lists origins such as https://cdn.example:8443");
            Url::parse(text).ok().filter(is_origin).map(|url| url.origin()).ok_or_else(wrong)
        };
        let hosts = settings.get::<String>("hosts")?.unwrap_or_default();
        let max_reply = settings.get("max_reply_mb")?.map_or(64, NonZero::get);
        if max_reply > MAX_REPLY_MB {
            return Err(settings.bad_url(format!("max_reply_mb is at most {MAX_REPLY_MB}")));
        }
        Ok(Service {
            others: hosts.replace(',', " ").split_whitespace().map(origin).collect::<Result<_>>()?,
            timeout: Duration::from_secs(settings.get("timeout")?.map_or(30, NonZero::<u32>::get).into()),
            retries: settings.get("retries")?.unwrap_or(3),
            max_reply: max_reply << 20,
            cache: Cache::new((settings.get::<u32>("cache_mb")?.unwrap_or(64) as usize) << 20),
            client: OnceCell::new(),
            base,
            query,
            login,
            settings,
        })
    }

    /// `None` for a 404. Any other reply but a success is an error, which quotes none of it: it may repeat a secret.
    pub async fn get(&self, url: &Url) -> Result<Option<Reply>> {
        let mut tries = 0;
        loop {
            let late = |_| SqlState::TIMEOUT.error(format!("the service did not answer within {:?}", self.timeout));
            let (what, asked) =
                match tokio::time::timeout(self.timeout, self.follow(url.clone())).await.map_err(late)? {
                    Ok(reply) => return Ok(reply),
                    Err(Failure::Lasting(error)) => return Err(error),
                    Err(Failure::Passing(what, asked)) => (what, asked),
                };
            let pause = asked.unwrap_or_default().max((FIRST_PAUSE * (1 << tries.min(16))).min(LONGEST_PAUSE));
            if pause > LONGEST_PAUSE {
                let message = format!("{what}, and asks to be left alone for {} s", pause.as_secs());
                return Err(SqlState::SOURCE_UNAVAILABLE.error(message));
            } else if tries == self.retries {
                return Err(SqlState::SOURCE_UNAVAILABLE.error(format!("{what}; {tries} retries did not help")));
            }
            tokio::time::sleep(pause).await;
            tries += 1;
        }
    }

    async fn follow(&self, mut url: Url) -> Result<Option<Reply>, Failure> {
        for _ in 0..=MAX_REDIRECTS {
            let response = self.request(url.clone()).await?.send().await?;
            let header = |name| response.headers().get(name).and_then(|value| str::from_utf8(value.as_bytes()).ok());
            let status = response.status();
            match (status.as_u16(), header(header::LOCATION)) {
                (301..=303 | 307 | 308, Some(location)) => {
                    url = url.join(location).map_err(|why| failed(format!("a redirect has no valid URL: {why}")))?;
                }
                (200 | 203 | 204, _) => return self.receive(url, response).await.map(Some),
                (404, _) => return Ok(None),
                (408 | 429 | 500 | 502..=504, _) => {
                    let asked = header(header::RETRY_AFTER).and_then(|after| pause(after, header(header::DATE)));
                    return Err(Failure::Passing(format!("the service answers {status}"), asked));
                }
                _ => return Err(failed(format!("the service answers {status}")).into()),
            }
        }
        Err(failed(format!("the service redirects more than {MAX_REDIRECTS} times")).into())
    }

    async fn request(&self, mut url: Url) -> Result<RequestBuilder> {
        let (client, origin) = (self.client.get_or_try_init(async || self.client()).await?, url.origin());
        // A blob: URL has the origin of the one that it wraps.
        let is_listed = url.has_host() && (origin == self.base.origin() || self.others.contains(&origin));
        if !is_listed {
            let origin = origin.ascii_serialization();
            return Err(failed(format!("the service leads to {origin}, which is not among the connection's `hosts`")));
        }
        _ = (url.set_password(None), url.set_username(""));
        if origin != self.base.origin() {
            return Ok(client.get(url));
        }
        let name = |pair: &str| pair.split('=').next().map(String::from);
        let own = Vec::from_iter(url.query().into_iter().flat_map(|query| query.split('&')));
        let lacking = self.query.iter().filter(|pair| !own.iter().any(|own| name(own) == name(pair)));
        let query = Vec::from_iter(own.iter().copied().chain(lacking.map(String::as_str))).join("&");
        url.set_query(Some(&*query).filter(|query| !query.is_empty()));

        let (request, settings) = (client.get(url), &self.settings);
        let user = settings.get("user")?.unwrap_or_else(|| self.login.0.clone());
        let request = match (settings.secret("token")?, settings.secret("password")?.or_else(|| self.login.1.clone())) {
            (Some(token), _) if token.contains(char::is_control) => {
                return Err(settings.bad_url("the token must be one line of text"));
            }
            (Some(token), _) => request.bearer_auth(token),
            (None, None) if user.is_empty() => request,
            (None, password) => request.basic_auth(user, password),
        };
        Ok(request.headers(self.headers()?))
    }

    fn headers(&self) -> Result<HeaderMap> {
        let parsed = |line: &str| {
            let (name, value) = line.split_once(':')?;
            let mut value = HeaderValue::from_str(value.trim()).ok()?;
            value.set_sensitive(true);
            Some((name.trim().parse::<HeaderName>().ok()?, value))
        };
        let text = self.settings.secret("headers")?.unwrap_or_default();
        let lines = text.trim_start_matches('\u{feff}').lines().zip(1..).filter(|(line, _)| !line.trim().is_empty());
        let wrong =
            |number| self.settings.bad_url(format!("line {number} of `headers` is not of the form Name: value"));
        lines.map(|(line, number)| parsed(line).ok_or_else(|| wrong(number))).collect()
    }

    fn client(&self) -> Result<Client> {
        let roots = self.settings.file("sslrootcert");
        let tls = Tls { mode: Mode::VerifyFull, roots, identity: None }.config();
        let mut builder = Client::builder()
            .use_preconfigured_tls(tls.map_err(|why| self.settings.bad_url(why))?)
            .redirect(redirect::Policy::none())
            // Not that of the environment.
            .no_proxy()
            .connect_timeout(CONNECT_WITHIN)
            .default_headers(HeaderMap::from_iter([(header::ACCEPT_ENCODING, HeaderValue::from_static("gzip"))]))
            .user_agent(concat!("keyway/", env!("CARGO_PKG_VERSION")));
        if let Some(proxy) = self.settings.secret("proxy")? {
            builder = builder.proxy(Proxy::all(proxy).map_err(|_| self.settings.bad_url("`proxy` is not a URL"))?);
        }
        builder.build().map_err(|why| self.settings.bad_url(why.without_url()))
    }

    async fn receive(&self, url: Url, mut response: Response) -> Result<Reply, Failure> {
        let promised = response.content_length().unwrap_or(0);
        let mut reply = Reply::new(url, response.headers(), self.max_reply);
        reply.has_no_content = response.status() == StatusCode::NO_CONTENT;
        reply.check_size(promised)?;
        reply.body.reserve(promised as usize);
        while let Some(chunk) = response.chunk().await? {
            reply.check_size((reply.body.len() + chunk.len()) as u64)?;
            reply.body.extend_from_slice(&chunk);
        }
        Ok(reply)
    }
}

/// `Retry-After` is a number of seconds, or a time by the service's own clock.
fn pause(after: &str, date: Option<&str>) -> Option<Duration> {
    let now = date.and_then(|date| httpdate::parse_http_date(date).ok()).unwrap_or_else(SystemTime::now);
    match after.trim().parse() {
        Ok(seconds) => Duration::try_from_secs_f64(seconds).ok(),
        Err(_) => httpdate::parse_http_date(after).ok()?.duration_since(now).ok(),
    }
}
