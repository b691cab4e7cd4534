//! Users and roles: their file, and who a password or a token belongs to.

mod account;
mod accounts;
mod rights;

use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use arc_swap::ArcSwap;
use argon2::password_hash::SaltString;
use argon2::{Argon2, PasswordHash, PasswordHasher, PasswordVerifier};
use keyway_protocol::{Result, SqlState};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

pub use self::account::{Account, AccountKind, Granted, Token};
pub use self::accounts::Accounts;
pub use self::rights::{Level, Right, Rights};
use crate::folder::{at, write_atomically};

/// Format 1 is the same, with no field that has a default.
const FORMAT: u32 = 2;
const FILE: &str = "users.json";

#[derive(Clone, Default, Serialize, Deserialize)]
struct UsersFile {
    format: u32,
    users: Accounts,
    /// The hash of the administrator's password that this node was last started with.
    given: Option<String>,
}

pub struct Users {
    data_dir: PathBuf,
    file: ArcSwap<UsersFile>,
    number: AtomicU64,
    changing: Mutex<()>,
    digest_key: [u8; 32],
}

/// Bytes from the system's generator.
fn random<const N: usize>() -> [u8; N] {
    let mut bytes = [0; N];
    getrandom::fill(&mut bytes).expect("the system has a random number generator");
    bytes
}

/// 128 random bits, in hexadecimal.
pub fn secret() -> String {
    format!("{:032x}", u128::from_le_bytes(random()))
}

impl Users {
    pub const ADMIN: &str = "admin";
    /// In the data folder, where a generated password is left for the operator.
    pub const PASSWORD_FILE: &str = "admin-password";
    /// Every token begins so.
    pub const TOKEN_PREFIX: &str = "keyway-token-1.";

    /// Reads the users of a data folder that this process has locked. A given password becomes the administrator's,
    /// unless the last one given was the same. Without one, the first start generates it.
    pub fn open(data_dir: &Path, admin_password: Option<&str>) -> Result<Users> {
        let mut file = read(&data_dir.join(FILE))?;
        let stored = ArcSwap::from_pointee(file.clone());
        let (number, changing) = Default::default();
        let users = Users { data_dir: data_dir.into(), file: stored, number, changing, digest_key: random() };
        let (password, counter) = match (admin_password, file.users.find(Self::ADMIN)) {
            (Some(""), _) => return Err(SqlState::BAD_CONFIGURATION.error("the administrator's password is empty")),
            (Some(given), _) if file.given.as_ref().is_some_and(|hash| matches(given, hash)) => return Ok(users),
            (Some(given), admin) => {
                users.remove_generated()?;
                (given.to_owned(), admin.map_or(0, |admin| admin.counter) + 1)
            }
            (None, Some(_)) => return Ok(users),
            (None, None) => {
                let password = secret();
                write_atomically(&data_dir.join(Self::PASSWORD_FILE), format!("{password}\n").as_bytes())?;
                (password, 0)
            }
        };
        if file.users.find(Self::ADMIN).is_none() {
            file.users.0.push(Account { name: Self::ADMIN.into(), ..Account::default() });
        }
        let admin = file.users.edit(Self::ADMIN, None)?;
        (admin.password_hash, admin.known) = (hash(&password)?, users.digest(&password).into());
        (admin.counter, admin.time) = (counter, account::now());
        file.given = admin_password.map(|_| admin.password_hash.clone());
        users.store(file).map(|()| users)
    }

    /// Grows with every change, once that is in force.
    #[inline]
    pub fn number(&self) -> u64 {
        self.number.load(Ordering::Acquire)
    }

    /// For another node: by name, and with those that were dropped.
    pub fn accounts(&self) -> Vec<Account> {
        self.file.load().users.0.clone()
    }

    pub fn read<T>(&self, read: impl FnOnce(&Accounts) -> T) -> T {
        read(&self.file.load_full().users)
    }

    /// Makes all of a change or none. It waits for the disk.
    pub fn change<T>(&self, change: impl FnOnce(&mut Accounts) -> Result<T>) -> Result<T> {
        let _changing = self.changing.lock();
        let mut file = UsersFile::clone(&self.file.load());
        let outcome = change(&mut file.users)?;
        self.replace(file).map(|()| outcome)
    }

    /// Takes over what is later in another node's accounts, and gives the names of those that have changed.
    pub fn adopt(&self, theirs: &[Account]) -> Result<Vec<String>> {
        let _changing = self.changing.lock();
        let (mut file, mut names) = (UsersFile::clone(&self.file.load()), Vec::new());
        for account in theirs {
            match file.users.place(&account.name) {
                Ok(place) if !file.users.0[place].merge(account) => continue,
                Ok(_) => {}
                Err(place) => file.users.0.insert(place, account.clone()),
            }
            names.push(account.name.clone());
        }
        if !names.is_empty() {
            self.replace(file)?;
        }
        Ok(names)
    }

    /// Of a user, whose name matches without regard to case.
    pub fn rights(&self, name: &str) -> Option<Rights> {
        self.read(|accounts| Some(Rights::of(accounts.user(name)?, accounts, None)))
    }

    /// As they are now. `None` once the user, or the token with which it signed in, is dropped or has expired.
    pub fn renew(&self, rights: &Rights) -> Option<Rights> {
        self.read(|accounts| rights.renewed(accounts))
    }

    /// Quick. The user of a token that has not expired.
    pub fn user_of_token(&self, text: &str) -> Option<Rights> {
        let digest = Some(text).filter(|text| text.starts_with(Self::TOKEN_PREFIX)).map(Token::digest_of)?;
        self.read(|accounts| {
            let mut tokens = accounts.iter().flat_map(|user| user.tokens().map(move |(_, token)| (user, token)));
            let (user, token) = tokens.find(|(_, token)| token.digest == digest && !token.has_expired())?;
            Some(Rights::of(user, accounts, Some(token.clone())))
        })
    }

    /// Quick. True only for a password that has passed [`Self::verify`].
    pub fn remembers(&self, name: &str, password: &str) -> bool {
        let digest = self.digest(password);
        self.file.load().users.user(name).is_some_and(|user| user.known.get() == Some(&digest))
    }

    /// Slow on purpose, and as slow for a name that is no user's.
    pub fn verify(&self, name: &str, password: &str) -> bool {
        let file = self.file.load_full();
        let Some(user) = file.users.user(name).filter(|user| user.has_password()) else {
            _ = hash(password);
            return false;
        };
        let right = matches(password, &user.password_hash);
        if right {
            _ = user.known.set(self.digest(password));
        }
        right
    }

    /// A generated password's file goes once the password does.
    fn replace(&self, file: UsersFile) -> Result<()> {
        let password = |file: &UsersFile| file.users.find(Self::ADMIN).map(|admin| admin.password_hash.clone());
        let is_replaced = password(&file) != password(&self.file.load());
        self.store(file)?;
        if is_replaced { self.remove_generated() } else { Ok(()) }
    }

    fn store(&self, file: UsersFile) -> Result<()> {
        let file = UsersFile { format: FORMAT, ..file };
        write_atomically(&self.data_dir.join(FILE), &serde_json::to_vec_pretty(&file).expect("users are plain data"))?;
        self.file.store(Arc::new(file));
        self.number.fetch_add(1, Ordering::Release);
        Ok(())
    }

    fn remove_generated(&self) -> Result<()> {
        let path = self.data_dir.join(Self::PASSWORD_FILE);
        std::fs::remove_file(&path).or_else(missing_is_fine).map_err(at(&path))
    }

    fn digest(&self, password: &str) -> blake3::Hash {
        blake3::keyed_hash(&self.digest_key, password.as_bytes())
    }
}

fn missing_is_fine<T: Default>(cause: std::io::Error) -> std::io::Result<T> {
    if cause.kind() == ErrorKind::NotFound { Ok(T::default()) } else { Err(cause) }
}

fn read(path: &Path) -> Result<UsersFile> {
    let Some(bytes) = std::fs::read(path).map(Some).or_else(missing_is_fine).map_err(at(path))? else {
        return Ok(UsersFile::default());
    };
    let unreadable = |why: String| SqlState::DAMAGED.error(format!("{}: {why}", path.display()));
    match serde_json::from_slice(&bytes).map_err(|cause| unreadable(cause.to_string()))? {
        file @ UsersFile { format: 1..=FORMAT, .. } => Ok(file),
        UsersFile { format, .. } => Err(unreadable(format!("its format is {format}, and this release reads {FORMAT}"))),
    }
}

fn matches(password: &str, hash: &str) -> bool {
    PasswordHash::new(hash).and_then(|hash| Argon2::default().verify_password(password.as_bytes(), &hash)).is_ok()
}

fn hash(password: &str) -> Result<String> {
    let hash = |salt: SaltString| Ok(Argon2::default().hash_password(password.as_bytes(), &salt)?.to_string());
    SaltString::encode_b64(&random::<16>())
        .and_then(hash)
        .map_err(|cause| SqlState::INTERNAL.error(format!("cannot hash a password: {cause}")))
}
