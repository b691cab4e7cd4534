//! Users and their passwords.

use std::cmp::Reverse;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};
use std::time::SystemTime;

use arc_swap::ArcSwap;
use argon2::password_hash::SaltString;
use argon2::{Argon2, PasswordHash, PasswordHasher, PasswordVerifier};
use keyway_protocol::{Result, SqlState};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use crate::folder::{at, write_atomically};

const FORMAT: u32 = 1;
const FILE: &str = "users.json";

#[derive(Clone, Default, Serialize, Deserialize)]
struct UsersFile {
    format: u32,
    /// By name.
    users: Vec<Account>,
    /// The hash of the administrator's password that this node was last started with.
    given: Option<String>,
}

/// A user, as nodes store and exchange it.
#[derive(Clone, Serialize, Deserialize)]
pub struct Account {
    name: String,
    /// Argon2id, as a PHC string.
    password_hash: String,
    /// 0 for a generated password, and one more for each that was set since.
    #[serde(default)]
    counter: u64,
    /// Milliseconds since 1970-01-01 00:00 UTC.
    #[serde(default)]
    time: u64,
    /// A keyed digest of the password, once it has been checked. It never leaves memory.
    #[serde(skip)]
    known: OnceLock<blake3::Hash>,
}

pub struct Users {
    data_dir: PathBuf,
    file: ArcSwap<UsersFile>,
    changing: Mutex<()>,
    digest_key: [u8; 32],
}

impl Account {
    /// The greater one stands. Of two first passwords that is the older, so a node that joins takes the cluster's.
    fn order(&self) -> (u64, Reverse<u64>, &str) {
        (self.counter, Reverse(self.time), &self.password_hash)
    }
}

impl UsersFile {
    fn find(&self, name: &str) -> Option<&Account> {
        self.users.iter().find(|user| user.name == name)
    }

    fn put(&mut self, account: Account) {
        self.users.retain(|user| user.name != account.name);
        self.users.push(account);
        self.users.sort_by(|a, b| a.name.cmp(&b.name));
    }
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

    /// Reads the users of a data folder that this process has locked. A given password becomes the administrator's,
    /// unless the last one given was the same. Without one, the first start generates it.
    pub fn open(data_dir: &Path, admin_password: Option<&str>) -> Result<Users> {
        let mut file = read(&data_dir.join(FILE))?;
        let stored = ArcSwap::from_pointee(file.clone());
        let users = Users { data_dir: data_dir.into(), file: stored, changing: Mutex::new(()), digest_key: random() };
        let (password, counter) = match (admin_password, file.find(Self::ADMIN)) {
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
        let (password_hash, known) = (hash(&password)?, users.digest(&password).into());
        let time = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_millis() as u64;
        file.given = admin_password.map(|_| password_hash.clone());
        file.put(Account { name: Self::ADMIN.into(), password_hash, counter, time, known });
        users.store(file).map(|()| users)
    }

    /// By name.
    pub fn accounts(&self) -> Vec<Account> {
        self.file.load().users.clone()
    }

    /// Takes over those of another node's accounts that stand over this node's, and gives their names.
    pub fn adopt(&self, theirs: &[Account]) -> Result<Vec<String>> {
        let _changing = self.changing.lock();
        let ours = self.file.load_full();
        let stands = |their: &&Account| ours.find(&their.name).is_none_or(|our| their.order() > our.order());
        let names: Vec<_> = theirs.iter().filter(stands).map(|account| account.name.clone()).collect();
        if names.iter().any(|name| name == Self::ADMIN) {
            self.remove_generated()?;
        }
        if !names.is_empty() {
            let mut file = UsersFile::clone(&ours);
            theirs.iter().filter(stands).for_each(|account| file.put(account.clone()));
            self.store(file)?;
        }
        Ok(names)
    }

    /// Quick. True only for a password that has passed [`Self::verify`].
    pub fn remembers(&self, name: &str, password: &str) -> bool {
        let digest = self.digest(password);
        self.file.load().find(name).is_some_and(|user| user.known.get() == Some(&digest))
    }

    /// Slow on purpose, and as slow for a name that is no user's.
    pub fn verify(&self, name: &str, password: &str) -> bool {
        let file = self.file.load_full();
        let Some(user) = file.find(name) else {
            _ = hash(password);
            return false;
        };
        let right = matches(password, &user.password_hash);
        if right {
            _ = user.known.set(self.digest(password));
        }
        right
    }

    fn store(&self, file: UsersFile) -> Result<()> {
        let file = UsersFile { format: FORMAT, ..file };
        write_atomically(&self.data_dir.join(FILE), &serde_json::to_vec_pretty(&file).expect("users are plain data"))?;
        self.file.store(Arc::new(file));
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
        file @ UsersFile { format: FORMAT, .. } => Ok(file),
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
