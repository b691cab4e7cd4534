//! Who sent a request.

use std::net::IpAddr;

use axum::http::header::AUTHORIZATION;
use axum::http::{HeaderMap, HeaderValue};
use base64::prelude::{BASE64_STANDARD, Engine};
use keyway_catalog::Rights;
use keyway_engine::User;
use keyway_protocol::{Result, SqlState, same_name};

use super::Auditor;
use crate::gate::Visit;
use crate::node::Node;

/// Of the header, which is held while its password waits to be checked.
const LONGEST: usize = 16 << 10;

enum Credentials {
    Password { name: String, password: String },
    Token(String),
}

/// Nobody, for a request without credentials. Wrong ones are an error even where none are needed.
pub(super) async fn user(node: &Node, headers: &HeaderMap) -> Result<User> {
    identify(node, headers).await.inspect_err(|failure| {
        Auditor::new(node, &claimed_user(node, headers).unwrap_or_default()).wrong_credentials(failure);
    })
}

/// Only if there is such a user, since any other name may be a password in the wrong field.
fn claimed_user(node: &Node, headers: &HeaderMap) -> Option<String> {
    let Credentials::Password { name, .. } = Credentials::read(headers.get(AUTHORIZATION)?).ok()? else { return None };
    node.users.rights(&name).map(|rights| rights.name)
}

/// A password or a token stands over the connection's certificate.
async fn identify(node: &Node, headers: &HeaderMap) -> Result<User> {
    let (visit, credentials) = (Visit::current(), headers.get(AUTHORIZATION).map(Credentials::read).transpose()?);
    let rights = match (credentials, visit.certified()) {
        (None, None) => return Ok(User::Anonymous),
        (None, Some(certified)) => by_certificate(node, certified, certified)?,
        // Many tools insist on a user's name.
        (Some(Credentials::Password { name, password }), Some(certified)) if password.is_empty() => {
            by_certificate(node, certified, &name)?
        }
        (Some(Credentials::Password { name, password }), _) => {
            by_password(node, visit.address(), &name, &password).await?
        }
        // It is too long to be guessed, so nothing is slowed.
        (Some(Credentials::Token(token)), _) => (node.users.user_of_token(&token))
            .ok_or_else(|| SqlState::WRONG_PASSWORD.error("the token is wrong, has expired or was dropped"))?,
    };
    Ok(rights.into())
}

/// A token may stand in the password's place, for tools that have no other field.
async fn by_password(node: &Node, from: IpAddr, name: &str, password: &str) -> Result<Rights> {
    if let Some(rights) = node.users.user_of_token(password).filter(|rights| same_name(&rights.name, name)) {
        return Ok(rights);
    }
    // Found first, so that a user who takes the name meanwhile does not lend its rights to this password.
    let rights = node.users.rights(name);
    let is_right = node.passwords.check(from, name, password).await;
    rights.filter(|_| is_right).ok_or_else(|| SqlState::WRONG_PASSWORD.error("the user or the password is wrong"))
}

fn by_certificate(node: &Node, certified: &str, claimed: &str) -> Result<Rights> {
    let refuse = |why| SqlState::NOT_AUTHENTICATED.error(format!("the certificate is for {certified:?}, {why}"));
    if !same_name(certified, claimed) {
        return Err(refuse("and no other user signs in with it"));
    }
    node.users.rights(certified).ok_or_else(|| refuse("who is no user"))
}

impl Credentials {
    fn read(header: &HeaderValue) -> Result<Credentials> {
        if header.len() > LONGEST {
            let message = format!("a user and password, or a token, take at most {} KB", LONGEST >> 10);
            return Err(SqlState::NOT_AUTHENTICATED.error(message));
        }
        let read = || match header.to_str().ok()?.split_once(' ')? {
            (scheme, token) if scheme.eq_ignore_ascii_case("bearer") => Some(Credentials::Token(token.trim().into())),
            (scheme, encoded) if scheme.eq_ignore_ascii_case("basic") => {
                let decoded = String::from_utf8(BASE64_STANDARD.decode(encoded.trim()).ok()?).ok()?;
                let (name, password) = decoded.split_once(':')?;
                Some(Credentials::Password { name: name.into(), password: password.into() })
            }
            _ => None,
        };
        read().ok_or_else(|| {
            SqlState::NOT_AUTHENTICATED.error("sign in with HTTP Basic authentication, or a Bearer token")
        })
    }
}
