//! A link's connections: TLS, a greeting, and then HTTP/2 in the direction that the greeting names.

use std::io;
use std::net::Shutdown;
use std::os::fd::AsFd;
use std::sync::Arc;
use std::time::Instant;

use axum::Extension;
use hyper_util::rt::TokioIo;
use keyway_protocol::{Error, Result, SqlState};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio_rustls::{StartHandshake, TlsConnector, TlsStream};

use super::credential::Token;
use super::{Link, Links, Side};
use crate::Refusal;
use crate::aside::aside;
use crate::network::{client, server};

/// How many requests the other end may have under way.
const MAX_REQUESTS: u32 = 10_000;

type Stream = TlsStream<TcpStream>;

#[derive(Serialize, Deserialize)]
struct Greeting {
    secret: String,
    node: String,
    /// Whether the requests on this connection are those of the end that dials.
    asks: bool,
}

/// Closes a connection when it is dropped, which HTTP/2 would not while a reply is under way.
struct Plug(std::net::TcpStream);

impl Drop for Plug {
    fn drop(&mut self) {
        _ = self.0.shutdown(Shutdown::Both);
    }
}

fn lost(cause: impl ToString) -> Error {
    SqlState::NODE_UNAVAILABLE.error(cause.to_string())
}

impl Links {
    pub(super) fn keep_dialling(self: &Arc<Self>, link: &Arc<Link>) {
        let Side::Dialled { address, token } = &link.side else { return };
        for asks in [true, false] {
            let (links, link, address, token) = (self.clone(), link.clone(), address.clone(), token.clone());
            self.runtime.spawn(link.ended.clone().run_until_cancelled_owned(async move {
                let shortest = links.heartbeat / 8;
                let mut pause = shortest;
                loop {
                    let (began, late) =
                        (Instant::now(), |_| Err(lost(format!("no answer within {:?}", links.patience))));
                    match tokio::time::timeout(links.patience, links.dial(&address, &token, asks))
                        .await
                        .unwrap_or_else(late)
                    {
                        Ok(stream) => {
                            links.carry(&link, stream, asks).await;
                            pause = if began.elapsed() > pause { shortest } else { pause };
                        }
                        Err(problem) => link.lost(None, problem.context(&address)),
                    }
                    tokio::time::sleep(pause).await;
                    pause = (pause * 2).min(links.heartbeat * 8);
                }
            }));
        }
    }

    async fn dial(&self, address: &str, token: &Token, asks: bool) -> Result<Stream> {
        let ((client, name), stream) = (token.client()?, TcpStream::connect(address).await.map_err(lost)?);
        stream.set_nodelay(true).map_err(lost)?;
        let handshake = TlsConnector::from(client).connect(name, stream).await;
        let mut stream =
            Stream::from(handshake.map_err(|cause| match cause.get_ref().and_then(|it| it.downcast_ref()) {
                Some(rustls::Error::InvalidCertificate(_)) => {
                    SqlState::NOT_ALLOWED.error("it is not the node that granted the token")
                }
                _ => {
                    lost(format!("it hung up, as a node does that has granted no link or excludes this host ({cause})"))
                }
            })?);
        write(&mut stream, &Greeting { secret: token.secret.clone(), node: self.node.clone(), asks })
            .await
            .map_err(lost)?;
        read::<Result<(), Refusal>>(&mut stream).await.map_err(lost)??;
        Ok(stream)
    }

    /// Serves a connection that another node has dialled, until it or its link ends.
    pub async fn accept(self: &Arc<Self>, start: StartHandshake<TcpStream>) {
        let greeted = async {
            let server = self.stored.lock().key.as_ref()?.server().ok()?;
            let mut stream = Stream::from(start.into_stream(server).await.ok()?);
            let (Greeting { secret, node, asks }, links) = (read(&mut stream).await.ok()?, self.clone());
            let link = aside(move || links.admit(&secret, &node)).await;
            write(&mut stream, &link.as_ref().map(drop).map_err(|it| Refusal::from(it.clone()))).await.ok()?;
            Some((link.ok()?, stream, asks))
        };
        if let Ok(Some((link, stream, they_ask))) = tokio::time::timeout(self.patience, greeted).await {
            link.ended.run_until_cancelled(self.carry(&link, stream, !they_ask)).await;
        }
    }

    async fn carry(&self, link: &Arc<Link>, stream: Stream, asks: bool) {
        let Ok(socket) = stream.get_ref().0.as_fd().try_clone_to_owned() else { return };
        let (_plug, stream, pace) = (Plug(socket.into()), TokioIo::new(stream), self.patience / 4);
        if !asks {
            let routes = self.routes.get().cloned().unwrap_or_default().layer(Extension(link.clone()));
            let routes = hyper_util::service::TowerToHyperService::new(routes);
            _ = server(pace, self.patience).max_concurrent_streams(MAX_REQUESTS).serve_connection(stream, routes).await;
        } else if let Ok((sender, connection)) =
            client(pace, self.patience).keep_alive_while_idle(true).handshake(stream).await
        {
            let number = link.connected(sender);
            tracing::info!("link {} is connected", link.name);
            self.note_change();
            _ = connection.await;
            link.lost(Some(number), lost("its connection was lost"));
            self.note_change();
        }
    }
}

async fn write(stream: &mut Stream, message: &impl Serialize) -> io::Result<()> {
    let bytes = serde_json::to_vec(message)?;
    let length = u16::try_from(bytes.len()).map_err(io::Error::other)?;
    stream.write_all(&[&length.to_le_bytes()[..], &bytes].concat()).await?;
    stream.flush().await
}

async fn read<T: DeserializeOwned>(stream: &mut Stream) -> io::Result<T> {
    let mut bytes = vec![0; stream.read_u16_le().await?.into()];
    stream.read_exact(&mut bytes).await?;
    Ok(serde_json::from_slice(&bytes)?)
}
