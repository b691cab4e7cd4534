//! MySQL's handshake.

use keyway_protocol::Result;
use mysql_common::constants::{CapabilityFlags as Flags, MariadbCapabilities, UTF8MB4_GENERAL_CI};
use mysql_common::io::ParseBuf;
use mysql_common::packets::{AuthPlugin, AuthSwitchRequest, HandshakePacket, HandshakeResponse, SslRequest};
use mysql_common::proto::MySerialize;

use super::wire::{END, ERROR, OK, Wire};
use crate::database::network::{Address, Peer, Socket, garbled, unavailable};

const PROTOCOL_VERSION: u8 = 10;
const MAX_PACKET: u32 = 1 << 30;
const NONCE_LENGTH: usize = 20;

/// An update counts the rows that it finds, as in other databases.
const WANTED: Flags = Flags::CLIENT_PROTOCOL_41
    .union(Flags::CLIENT_SECURE_CONNECTION)
    .union(Flags::CLIENT_TRANSACTIONS)
    .union(Flags::CLIENT_FOUND_ROWS)
    .union(Flags::CLIENT_MULTI_STATEMENTS)
    .union(Flags::CLIENT_MULTI_RESULTS)
    .union(Flags::CLIENT_PS_MULTI_RESULTS)
    .union(Flags::CLIENT_PLUGIN_AUTH);

/// What `caching_sha2_password` says after the first answer.
const KNOWN: &[u8] = &[1, 3];
const NEEDS_PASSWORD: &[u8] = &[1, 4];

pub async fn open(address: &Address, peer: Option<&Peer>, password: Option<String>) -> Result<Wire> {
    let mut wire = Wire::new(Socket::open(address, peer).await?);
    if !matches!(wire.socket.peek().await?, [_, _, 0, 0, PROTOCOL_VERSION | ERROR]) {
        return Err(unavailable("what answers is not MySQL or MariaDB"));
    }
    let greeting = wire.packet().await?.to_vec();
    let greeting: HandshakePacket = ParseBuf(&greeting).parse(()).map_err(|_| garbled())?;
    let database = address.parameter("dbname");
    let mut flags = WANTED;
    flags.set(Flags::CLIENT_SSL, address.wants_tls());
    flags.set(Flags::CLIENT_CONNECT_WITH_DB, database.is_some());
    flags &= greeting.capabilities();
    // MariaDB has capabilities of its own, and says so by the lack of this one.
    let is_mariadb = !greeting.capabilities().contains(Flags::CLIENT_LONG_PASSWORD);
    let mut extras = greeting.mariadb_ext_capabilities() & MariadbCapabilities::MARIADB_CLIENT_EXTENDED_METADATA;
    if !is_mariadb {
        (flags, extras) = (flags | Flags::CLIENT_LONG_PASSWORD, MariadbCapabilities::empty());
    }
    (wire.id, wire.names_types) = (greeting.connection_id(), !extras.is_empty());

    let has_tls = flags.contains(Flags::CLIENT_SSL);
    if has_tls {
        let request = SslRequest::new(flags, MAX_PACKET, UTF8MB4_GENERAL_CI as u8).with_mariadb_capabilities(extras);
        send(&mut wire, &serialized(request)).await?;
    }
    wire.socket = wire.socket.secure(address, has_tls).await?;

    let login = Login { password: password.unwrap_or_default(), is_private: address.is_private(&wire.socket.peer) };
    let plugin = match greeting.auth_plugin() {
        Some(AuthPlugin::CachingSha2Password) => AuthPlugin::CachingSha2Password,
        _ => AuthPlugin::MysqlNativePassword,
    };
    let mut nonce = greeting.nonce();
    let (proof, user, database) = (login.proof(&plugin, &nonce)?, address.user.as_bytes(), database.map(str::as_bytes));
    // The version only picks utf8mb4.
    let response =
        HandshakeResponse::new(Some(proof), (8, 0, 0), Some(user), database, Some(plugin), flags, None, MAX_PACKET);
    send(&mut wire, &serialized(response.with_mariadb_ext_capabilities(extras))).await?;
    loop {
        let answer = match wire.packet().await? {
            [OK, ..] => break,
            KNOWN => continue,
            // The server takes the password as it is over TLS or a socket, and else encrypted with its own key.
            NEEDS_PASSWORD if has_tls || address.socket.is_some() => login.itself()?,
            NEEDS_PASSWORD => login.itself().map(|_| vec![2])?,
            [1, key @ ..] if key.starts_with(b"-----BEGIN PUBLIC KEY") => {
                let mixed = login.itself()?.into_iter().zip(nonce.iter().take(NONCE_LENGTH).cycle());
                let (mixed, key) = (Vec::from_iter(mixed.map(|(byte, mask)| byte ^ mask)), key.to_vec());
                // It panics at a bad key, or a password too long for the key.
                let encrypted = tokio::task::spawn_blocking(move || mysql_common::crypto::encrypt(&mixed, &key));
                encrypted.await.map_err(|_| garbled())?
            }
            switch @ [END, ..] => {
                let switch: AuthSwitchRequest = ParseBuf(switch).parse(()).map_err(|_| garbled())?;
                nonce = switch.plugin_data().into();
                login.proof(&switch.auth_plugin(), &nonce)?
            }
            _ => return Err(garbled()),
        };
        send(&mut wire, &answer).await?;
    }
    wire.ended(0);
    Ok(wire)
}

struct Login {
    password: String,
    is_private: bool,
}

impl Login {
    fn proof(&self, plugin: &AuthPlugin, nonce: &[u8]) -> Result<Vec<u8>> {
        match plugin {
            AuthPlugin::MysqlNativePassword | AuthPlugin::CachingSha2Password => {
                let proof = plugin.gen_data(Some(&self.password), nonce.get(..NONCE_LENGTH).ok_or_else(garbled)?);
                Ok(proof.map(|proof| proof.to_vec()).unwrap_or_default())
            }
            AuthPlugin::MysqlClearPassword => self.itself(),
            other => Err(unavailable(format_args!(
                "the user logs in with {}, and Keyway has mysql_native_password, caching_sha2_password and \
                 mysql_clear_password",
                String::from_utf8_lossy(other.as_bytes())
            ))),
        }
    }

    fn itself(&self) -> Result<Vec<u8>> {
        self.is_private.then(|| [self.password.as_bytes(), &[0]].concat()).ok_or_else(Address::exposed_password)
    }
}

fn serialized(packet: impl MySerialize) -> Vec<u8> {
    let mut bytes = Vec::new();
    packet.serialize(&mut bytes);
    bytes
}

async fn send(wire: &mut Wire, payload: &[u8]) -> Result<()> {
    wire.write(payload);
    wire.socket.send().await
}
