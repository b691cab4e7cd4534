//! All users and roles at one moment, and the changes that statements make to them.

use keyway_protocol::{Result, SqlState, fold, same_name};
use serde::{Deserialize, Serialize};

use super::account::{after, now};
use super::{Account, AccountKind, Granted, Right, Rights, Token, Users, hash, secret};
use crate::definition::{EVERYONE, MAX_NAME_BYTES};

/// Each counts those that were dropped too.
const MAX_ACCOUNTS: usize = 100_000;
const MAX_TOKENS: usize = 10_000;
const MAX_PASSWORD_BYTES: usize = 1024;

/// In order of their folded names.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Accounts(pub(super) Vec<Account>);

impl Accounts {
    /// The users and the roles.
    pub fn iter(&self) -> impl Iterator<Item = &Account> {
        self.0.iter().filter(|account| account.kind != AccountKind::Dropped)
    }

    pub(super) fn place(&self, name: &str) -> Result<usize, usize> {
        let name = fold(name);
        self.0.binary_search_by(|account| fold(&account.name).cmp(&name))
    }

    /// A user or a role, without regard to case.
    pub fn find(&self, name: &str) -> Option<&Account> {
        Some(&self.0[self.place(name).ok()?]).filter(|account| account.kind != AccountKind::Dropped)
    }

    pub(super) fn user(&self, name: &str) -> Option<&Account> {
        self.find(name).filter(|account| account.kind == AccountKind::User)
    }

    /// Of a user or a role.
    pub fn rights(&self, name: &str) -> Option<Rights> {
        Some(Rights::of(self.find(name)?, self, None))
    }

    /// False for membership of a role that has been dropped.
    pub fn counts(&self, right: &Right) -> bool {
        let Right::Role { name, born } = right else { return true };
        self.find(name).is_some_and(|role| role.born == *born)
    }

    /// The right to be a member of a role.
    pub fn role(&self, name: &str) -> Result<Right> {
        let role = self.find(name).filter(|it| it.kind == AccountKind::Role || it.name == Users::ADMIN);
        let role = role.ok_or_else(|| SqlState::UNKNOWN_OBJECT.error(format!("there is no role {name:?}")))?;
        Ok(Right::Role { name: role.name.clone(), born: role.born })
    }

    /// Without a kind, a user or a role.
    pub(super) fn edit(&mut self, name: &str, kind: Option<AccountKind>) -> Result<&mut Account> {
        let place = self.find(name).filter(|it| kind.is_none_or(|kind| it.kind == kind)).and(self.place(name).ok());
        let what = kind.map_or("user or role".into(), |kind| fold(&format!("{kind:?}")));
        Ok(&mut self.0[place.ok_or_else(|| SqlState::UNKNOWN_OBJECT.error(format!("there is no {what} {name:?}")))?])
    }

    pub fn create(&mut self, name: &str, kind: AccountKind) -> Result<()> {
        check_name(name)?;
        let new = |earlier| Account { name: name.into(), born: after(earlier), kind, ..Account::default() };
        match self.place(name) {
            Ok(place) if self.0[place].kind == AccountKind::Dropped => self.0[place] = new(self.0[place].born),
            Ok(_) => return Err(SqlState::DUPLICATE_OBJECT.error(format!("there is a user or role {name:?} already"))),
            Err(_) if self.0.len() >= MAX_ACCOUNTS => {
                let message = format!("users and roles have had {MAX_ACCOUNTS} names; take one that was dropped");
                return Err(SqlState::LIMIT_EXCEEDED.error(message));
            }
            Err(place) => self.0.insert(place, new(0)),
        }
        Ok(())
    }

    pub fn remove(&mut self, name: &str, kind: AccountKind) -> Result<()> {
        let account = self.edit(name, Some(kind))?;
        if account.name == Users::ADMIN {
            return Err(SqlState::NOT_ALLOWED.error("the user admin cannot be dropped"));
        }
        let (name, born) = (account.name.clone(), account.born);
        *account = Account { name, born, kind: AccountKind::Dropped, ..Account::default() };
        Ok(())
    }

    /// Slow on purpose. Without a password, the user signs in only by other means.
    pub fn set_password(&mut self, name: &str, password: Option<&str>) -> Result<()> {
        let account = self.edit(name, Some(AccountKind::User))?;
        if password.is_some_and(|password| !(1..=MAX_PASSWORD_BYTES).contains(&password.len())) {
            return Err(SqlState::INVALID_PARAMETER.error(format!("a password takes 1 to {MAX_PASSWORD_BYTES} bytes")));
        } else if password.is_none() && account.name == Users::ADMIN {
            return Err(SqlState::NOT_ALLOWED.error("the user admin must have a password"));
        }
        account.password_hash = password.map(hash).transpose()?.unwrap_or_default();
        (account.counter, account.time, account.known) = (after(account.counter), now(), Default::default());
        Ok(())
    }

    pub fn grant(&mut self, right: Right, to: &str, by: &str) -> Result<()> {
        let is_within = |role: &str| self.rights(role).is_some_and(|it| it.roles.iter().any(|it| same_name(it, to)));
        if matches!(&right, Right::Role { name, .. } if same_name(name, to) || is_within(name)) {
            return Err(SqlState::INVALID_PARAMETER.error(format!("{to:?} would be a member of itself")));
        }
        self.edit(to, None)?.rights.set(right, Some(Granted { by: by.into() }));
        Ok(())
    }

    /// The levels that include this one go with it, and with a tablespace its tables.
    pub fn revoke(&mut self, right: &Right, from: &str) -> Result<()> {
        let account = self.edit(from, None)?;
        let mut gone = right.and_above();
        if let Right::Data { tablespace: whole, table: None, level: least } = right {
            let is_within = |held: &&Right| matches!(held, Right::Data { tablespace, level, .. } if tablespace == whole && level >= least);
            gone.extend(account.rights().map(|(held, _)| held).filter(is_within).cloned());
        }
        // Also those that it lacks here, which a node that is cut off may have granted.
        gone.into_iter().for_each(|right| drop(account.rights.set(right, None)));
        Ok(())
    }

    /// Gives its text, which is not kept.
    pub fn create_token(&mut self, user: &str, name: &str, expires: Option<u64>) -> Result<String> {
        check_name(name)?;
        let tokens = &mut self.edit(user, Some(AccountKind::User))?.tokens;
        if tokens.get(&fold(name)).is_some() {
            return Err(SqlState::DUPLICATE_OBJECT.error(format!("{user:?} has a token {name:?} already")));
        }
        let text = format!("{}{}{}", Users::TOKEN_PREFIX, secret(), secret());
        let token = Token { digest: Token::digest_of(&text), created: now(), expires };
        if token.has_expired() {
            return Err(SqlState::INVALID_PARAMETER.error("the token would have expired already"));
        }
        tokens.set(fold(name), Some(token));
        if tokens.entries() > MAX_TOKENS {
            let message = format!("the tokens of {user:?} have had {MAX_TOKENS} names; take one that was dropped");
            return Err(SqlState::LIMIT_EXCEEDED.error(message));
        }
        Ok(text)
    }

    /// False if the user has no such token.
    pub fn remove_token(&mut self, user: &str, name: &str) -> Result<bool> {
        let tokens = &mut self.edit(user, Some(AccountKind::User))?.tokens;
        Ok(tokens.get(&fold(name)).is_some() && tokens.set(fold(name), None).is_some())
    }
}

/// A name stands before the colon of HTTP Basic authentication, and must not pass for a link's, which has a space.
fn check_name(name: &str) -> Result<()> {
    let is_plain = name.chars().all(|letter| letter.is_alphanumeric() || "_-.@".contains(letter));
    if !is_plain || !(1..=MAX_NAME_BYTES).contains(&name.len()) {
        let message = format!("a name takes 1 to {MAX_NAME_BYTES} bytes of letters, digits and _ - . @");
        return Err(SqlState::INVALID_NAME.error(message));
    } else if [EVERYONE, "current_user"].contains(&&*fold(name)) {
        return Err(SqlState::INVALID_NAME.error(format!("the name {name:?} is reserved")));
    }
    Ok(())
}
