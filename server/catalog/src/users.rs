//! Users and their passwords.

use std::io::ErrorKind;
use std::path::Path;
use std::sync::OnceLock;

use argon2::password_hash::SaltString;
use argon2::{Argon2, PasswordHash, PasswordHasher, PasswordVerifier};
use keyway_protocol::{Result, SqlState};
use serde::{Deserialize, Serialize};

use crate::folder::{at, write_atomically};

const FORMAT: u32 = 1;

#[derive(Serialize, Deserialize)]
struct UsersFile {
    format: u32,
    users: Vec<User>,
}

#[derive(Serialize, Deserialize)]
struct User {
    name: String,
    /// Argon2id, as a PHC string.
    password_hash: String,
    /// A keyed digest of the password, once it has been checked. It never leaves memory.
    #[serde(skip)]
    known: OnceLock<blake3::Hash>,
}

pub struct Users {
    users: Vec<User>,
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

    /// Reads the users of a data folder that this process has locked. A given password becomes the
    /// administrator's; without one, the first start generates it.
    pub fn open(data_dir: &Path, admin_password: Option<&str>) -> Result<Users> {
        let (path, generated) = (data_dir.join("users.json"), data_dir.join(Self::PASSWORD_FILE));
        let mut users = Users { users: read(&path)?, digest_key: random() };
        let password = match admin_password {
            Some("") => return Err(SqlState::BAD_CONFIGURATION.error("the administrator's password is empty")),
            Some(password) if users.verify(Self::ADMIN, password) => return Ok(users),
            Some(password) => {
                std::fs::remove_file(&generated).or_else(missing_is_fine).map_err(at(&generated))?;
                password.to_owned()
            }
            None if users.find(Self::ADMIN).is_some() => return Ok(users),
            None => {
                let password = secret();
                write_atomically(&generated, format!("{password}\n").as_bytes())?;
                password
            }
        };
        let known = users.digest(&password).into();
        users.users.retain(|user| user.name != Self::ADMIN);
        users.users.push(User { name: Self::ADMIN.into(), password_hash: hash(&password)?, known });
        let file = UsersFile { format: FORMAT, users: users.users };
        write_atomically(&path, &serde_json::to_vec_pretty(&file).expect("users are plain data"))?;
        Ok(Users { users: file.users, ..users })
    }

    /// Quick. True only for a password that has passed [`Self::verify`].
    pub fn remembers(&self, name: &str, password: &str) -> bool {
        let digest = self.digest(password);
        self.find(name).is_some_and(|user| user.known.get() == Some(&digest))
    }

    /// Slow on purpose, and as slow for a name that is no user's.
    pub fn verify(&self, name: &str, password: &str) -> bool {
        let Some(user) = self.find(name) else {
            _ = hash(password);
            return false;
        };
        let stored = PasswordHash::new(&user.password_hash);
        let right = stored.and_then(|stored| Argon2::default().verify_password(password.as_bytes(), &stored)).is_ok();
        if right {
            _ = user.known.set(self.digest(password));
        }
        right
    }

    fn find(&self, name: &str) -> Option<&User> {
        self.users.iter().find(|user| user.name == name)
    }

    fn digest(&self, password: &str) -> blake3::Hash {
        blake3::keyed_hash(&self.digest_key, password.as_bytes())
    }
}

fn missing_is_fine<T: Default>(cause: std::io::Error) -> std::io::Result<T> {
    if cause.kind() == ErrorKind::NotFound { Ok(T::default()) } else { Err(cause) }
}

fn read(path: &Path) -> Result<Vec<User>> {
    let Some(bytes) = std::fs::read(path).map(Some).or_else(missing_is_fine).map_err(at(path))? else {
        return Ok(Vec::new());
    };
    let unreadable = |why: String| SqlState::DAMAGED.error(format!("{}: {why}", path.display()));
    match serde_json::from_slice(&bytes).map_err(|cause| unreadable(cause.to_string()))? {
        UsersFile { format: FORMAT, users } => Ok(users),
        UsersFile { format, .. } => Err(unreadable(format!("its format is {format}, and this release reads {FORMAT}"))),
    }
}

fn hash(password: &str) -> Result<String> {
    let hash = |salt: SaltString| Ok(Argon2::default().hash_password(password.as_bytes(), &salt)?.to_string());
    SaltString::encode_b64(&random::<16>())
        .and_then(hash)
        .map_err(|cause| SqlState::INTERNAL.error(format!("cannot hash a password: {cause}")))
}
