//! Calls a node's administration interface.

use std::collections::VecDeque;
use std::io::{self, Read};
use std::time::Duration;

use keyway::Config;
use keyway::security::Security;
use keyway_catalog::definition::Live;
use keyway_catalog::manifest::StoredFile;
use keyway_engine::{Defined, Finding};
use keyway_protocol::{Result, SqlState};
use serde::Serialize;
use serde::de::DeserializeOwned;
use ureq::http::Response;
use ureq::unversioned::resolver::DefaultResolver;
use ureq::unversioned::transport::{Connector, TcpConnector};
use ureq::{Agent, Body, RequestBuilder, SendBody};

use crate::scratch::Extent;
use crate::tls::Securing;
use crate::{Progress, Report, Step, api};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
/// How long a node may take to accept more of an upload.
const WRITE_TIMEOUT: Duration = Duration::from_secs(300);
/// How long a node may take to answer. It may be checking terabytes of files meanwhile.
const READ_TIMEOUT: Duration = Duration::from_secs(3600);

pub struct Node {
    agent: Agent,
    host: String,
    authorization: Option<String>,
}

impl Node {
    /// Signs in to the first of the hosts that answers.
    pub fn connect(config: &Config) -> Result<Node> {
        let (security, authorization) = (Security::of(config)?, config.authorization()?);
        let http = Agent::config_builder()
            .http_status_as_error(false)
            // As the drivers do, and so that the password reaches nobody but the node.
            .proxy(None)
            .max_redirects(0)
            // The node may close a connection that lies idle through a long build.
            .max_idle_connections(0)
            .timeout_connect(Some(CONNECT_TIMEOUT))
            .timeout_per_write(Some(WRITE_TIMEOUT))
            .timeout_per_read(Some(READ_TIMEOUT));
        let (http, mut failures) = (http.build(), Vec::new());
        for host in &config.hosts {
            let connector = ().chain(TcpConnector::default()).chain(Securing(security.given(host)));
            let agent = Agent::with_parts(http.clone(), connector, DefaultResolver::default());
            let node = Node { agent: agent.clone(), host: host.clone(), authorization: authorization.clone() };
            let request = node.signed(agent.get(node.url(api::STATUS)));
            match request.config().timeout_recv_response(Some(CONNECT_TIMEOUT * 3)).build().call() {
                Ok(response) => return node.check_signed_in(node.reply(Ok(response))).map(|()| node),
                Err(cause) => failures.push(format!("{host} ({})", cause.into_io())),
            }
        }
        Err(SqlState::CANNOT_CONNECT.error(format!("cannot reach a node at {}", failures.join(" or "))))
    }

    /// The administrator of a tablespace is refused the status, and may still deploy.
    fn check_signed_in(&self, status: Result<api::Status>) -> Result<()> {
        match status {
            Err(refusal) if refusal.state() == SqlState::NOT_ALLOWED => self.lacking(&[]).map(drop),
            status => status.map(drop),
        }
    }

    /// A tablespace's kept versions, oldest first.
    pub fn versions(&self, tablespace: &str) -> Result<Vec<api::Version>> {
        self.reply(self.signed(self.agent.get(self.url(api::VERSIONS))).query("tablespace", tablespace).call())
    }

    /// Gives the number of the version that is served afterwards.
    pub fn rollback(&self, tablespace: &str, to: Option<u64>) -> Result<u64> {
        self.post(api::ROLLBACK, &api::Rollback { tablespace: tablespace.into(), to })
    }

    pub(crate) fn define(&self, live: &Live) -> Result<Defined> {
        if *live == Live::default() { Ok(Defined::default()) } else { self.post(api::DEFINE, live) }
    }

    pub(crate) fn check(&self, live: &Live) -> Result<Vec<Finding>> {
        self.post(api::CHECK, live)
    }

    pub fn status(&self) -> Result<api::Status> {
        self.reply(self.signed(self.agent.get(self.url(api::STATUS))).call())
    }

    pub fn retire(&self, node: &str, step: api::Retirement) -> Result<()> {
        self.post(api::RETIRE, &api::Retire { node: node.into(), step })
    }

    pub(crate) fn lacking(&self, files: &[StoredFile]) -> Result<Vec<StoredFile>> {
        self.post(api::LACKING, &files)
    }

    pub(crate) fn publish(&self, deploy: &api::Deploy, content: VecDeque<Extent>, report: Report) -> Result<Vec<u64>> {
        let mut head = serde_json::to_vec(deploy).expect("a deploy is plain data");
        head.push(b'\n');
        let total = deploy.files.iter().map(|file| file.bytes).sum();
        report(Progress::Begin { step: Step::Upload, table: "", total });
        let request = self.signed(self.agent.post(self.url(api::DEPLOY))).content_type(api::DEPLOY_CONTENT_TYPE);
        let request = request.header("content-length", head.len() as u64 + total);
        let mut body = head.as_slice().chain(Upload { content, report });
        self.reply(request.send(SendBody::from_reader(&mut body))).map_err(|error| match error.state() {
            SqlState::CONNECTION_LOST => {
                error.state().error(format!("{error}; `keyway versions` tells whether it switched before that"))
            }
            _ => error,
        })
    }

    /// For any path of the administration interface.
    pub fn post<T: DeserializeOwned>(&self, path: &str, message: &impl Serialize) -> Result<T> {
        self.reply(self.signed(self.agent.post(self.url(path))).send_json(message))
    }

    /// Whether it has TLS is up to the agent's connector.
    fn url(&self, path: &str) -> String {
        format!("http://{}{path}", self.host)
    }

    fn signed<B>(&self, request: RequestBuilder<B>) -> RequestBuilder<B> {
        self.authorization.iter().fold(request, |request, value| request.header("authorization", value))
    }

    fn reply<T: DeserializeOwned>(&self, response: Result<Response<Body>, ureq::Error>) -> Result<T> {
        let lost = |cause: ureq::Error| {
            SqlState::CONNECTION_LOST.error(format!("lost the node at {}: {}", self.host, cause.into_io()))
        };
        let (head, body) = response.map_err(lost)?.into_parts();
        let body = body.into_with_config().read_to_vec().map_err(lost)?;
        let outcome = if head.status.is_success() {
            serde_json::from_slice(&body).ok().map(Ok)
        } else {
            serde_json::from_slice(&body).ok().and_then(|failure: serde_json::Value| {
                let state = SqlState::parse(failure["error"]["sqlstate"].as_str()?)?;
                Some(Err(state.error(failure["error"]["message"].as_str()?)))
            })
        };
        outcome.unwrap_or_else(|| {
            let message =
                format!("{} did not answer as a Keyway node of this release does ({})", self.host, head.status);
            Err(SqlState::PROTOCOL_VIOLATION.error(message))
        })
    }
}

struct Upload<'a> {
    content: VecDeque<Extent>,
    report: Report<'a>,
}

impl Read for Upload<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.content.pop_front_if(|file| file.length() == 0).is_some() {}
        let count = self.content.front_mut().map_or(Ok(0), |file| file.read(buffer))?;
        (self.report)(Progress::Advance(count as u64));
        Ok(count)
    }
}
