//! `keyway odbc install`, which leaves unixODBC's files to unixODBC's own `odbcinst` program.

use std::env::consts::{DLL_PREFIX, DLL_SUFFIX};
use std::io::Write;
use std::path::PathBuf;
use std::process::{Command, Stdio};

use clap::{Args, Subcommand};
use keyway::Config;
use keyway_protocol::{Error, Result, SqlState};

const DRIVER: &str = "Keyway";
/// ODBC's own limit.
const LONGEST_DSN: usize = 32;
/// unixODBC cuts a line of 1,000 bytes.
const LONGEST_VALUE: usize = 900;

/// Set up the ODBC driver
#[derive(Args, Debug)]
pub struct Odbc {
    #[command(subcommand)]
    action: Action,
}

#[derive(Subcommand, Debug)]
enum Action {
    Install(Install),
}

/// Register the driver as "Keyway" with unixODBC, and a data source that uses it
#[derive(Args, Debug)]
struct Install {
    /// The data source's name; one of that name is replaced
    #[arg(long, default_value = "keyway", value_name = "NAME")]
    dsn: String,
    /// Its nodes, tablespace, user and options; never a password or a token
    #[arg(long, default_value = "keyway://127.0.0.1:4412")]
    url: String,
    /// For all users, which takes root
    #[arg(long)]
    system: bool,
    /// The driver [default: in the folder `lib` beside this program's]
    #[arg(long, value_name = "FILE")]
    library: Option<PathBuf>,
}

impl Odbc {
    pub fn run(self) -> Result<()> {
        let Action::Install(install) = self.action;
        let (library, source) = (install.library()?, install.data_source()?);
        // At level 0 the manager takes no lock around the driver's calls, so SQLCancel can reach a running one.
        let driver = [("Description", "Keyway ODBC driver"), ("Driver", &library), ("Threading", "0")];
        let driver = section(DRIVER, driver.map(|(key, value)| (key, value.to_owned())))?;

        let mut register = odbcinst(&["-d"]);
        if install.system {
            create_system_file()?;
        } else {
            // The manager reads a user's drivers from this file, but odbcinst writes only the one it is pointed at.
            let home = std::env::home_dir().ok_or_else(|| invalid("there is no home folder; set HOME".into()))?;
            register.env("ODBCSYSINI", home).env("ODBCINSTINI", ".odbcinst.ini");
        }
        feed(register, &driver)?;
        feed(odbcinst(&["-s", if install.system { "-l" } else { "-h" }]), &source)?;
        let scope = if install.system { "all users" } else { "this user" };
        println!("Registered the driver {DRIVER} ({library}) and the DSN {} for {scope}.", install.dsn);
        println!("Try it: isql {} [USER PASSWORD]", install.dsn);
        Ok(())
    }
}

impl Install {
    fn library(&self) -> Result<String> {
        let beside = |program: PathBuf| program.with_file_name(format!("../lib/{DLL_PREFIX}keyway_odbc{DLL_SUFFIX}"));
        let path = self.library.clone().map_or_else(|| std::env::current_exe().map(beside), Ok);
        let path = path.map_err(|cause| Error::io("this program's path", cause))?;
        let found = path.canonicalize().ok().filter(|path| path.is_file());
        found.and_then(|path| path.into_os_string().into_string().ok()).ok_or_else(|| {
            invalid(format!(
                "there is no driver at {}; give --library that of `make dist` or of an archive",
                path.display()
            ))
        })
    }

    fn data_source(&self) -> Result<String> {
        let allowed = |c: char| c.is_ascii_alphanumeric() || "_-. ".contains(c);
        if !(1..=LONGEST_DSN).contains(&self.dsn.len()) || !self.dsn.chars().all(allowed) || self.dsn.trim() != self.dsn
        {
            return Err(invalid(format!(
                "a DSN's name is up to {LONGEST_DSN} letters, digits, `_`, `-`, `.` and spaces"
            )));
        }
        let (mut config, default) = (Config::parse(&self.url)?, Config::default());
        // Programs that use the DSN run in other folders.
        for file in [&mut config.tls_ca, &mut config.tls_cert, &mut config.tls_key].into_iter().flatten() {
            let path = std::path::absolute(&*file).map_err(|cause| Error::io(&*file, cause))?;
            *file = path.to_string_lossy().into();
        }
        if let Some(secret) = Config::OPTIONS.iter().find(|it| it.is_secret && config.get(it.name).is_some()) {
            let name = secret.name;
            return Err(invalid(format!(
                "a DSN is a plain text file: leave the {name} out, and give it when connecting"
            )));
        }
        if config.key.len() > 1 {
            return Err(invalid("a DSN holds one `key`: leave them out, or give them when connecting".into()));
        }
        if config.splout {
            return Err(invalid("a DSN cannot hold the quoting rule of a splout:// URL: write keyway://".into()));
        }
        let changed = |name| Some((name, config.get(name).filter(|value| default.get(name).as_ref() != Some(value))?));
        let options = Config::OPTIONS.iter().filter_map(|option| changed(option.name));
        section(&self.dsn, [("Driver", DRIVER.into()), ("Server", config.hosts.join(","))].into_iter().chain(options))
    }
}

fn invalid(message: String) -> Error {
    SqlState::BAD_CONFIGURATION.error(message)
}

/// The format has no escapes, so a value that it would change is refused.
fn section(name: &str, entries: impl IntoIterator<Item = (&'static str, String)>) -> Result<String> {
    entries.into_iter().try_fold(format!("[{name}]\n"), |text, (key, value)| {
        match value.contains(char::is_control) || value.trim() != value || value.len() > LONGEST_VALUE {
            true => Err(invalid(format!("{key} is {value:?}, which ODBC's files cannot hold"))),
            false => Ok(format!("{text}{key} = {value}\n")),
        }
    })
}

fn missing(cause: std::io::Error) -> Error {
    Error::io("cannot run odbcinst, which comes with unixODBC", cause)
}

/// odbcinst creates each of its files but this one.
fn create_system_file() -> Result<()> {
    let places = Command::new("odbcinst").arg("-j").output().map_err(missing)?.stdout;
    let places = String::from_utf8_lossy(&places);
    places.lines().filter_map(|line| line.strip_prefix("SYSTEM DATA SOURCES: ")).try_for_each(|path| {
        let file = std::fs::File::options().append(true).create(true).open(path);
        file.map(drop).map_err(|cause| Error::io(path, cause))
    })
}

fn odbcinst(options: &[&str]) -> Command {
    let mut command = Command::new("odbcinst");
    command.arg("-i").args(options).arg("-r").stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    command
}

fn feed(mut odbcinst: Command, section: &str) -> Result<()> {
    let mut process = odbcinst.spawn().map_err(missing)?;
    process.stdin.take().map_or(Ok(()), |mut input| input.write_all(section.as_bytes())).map_err(missing)?;
    let output = process.wait_with_output().map_err(missing)?;
    let said = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).trim().to_owned();
    match output.status.success() {
        true => Ok(()),
        false => Err(SqlState::IO.error(format!("unixODBC's files could not be written: {said}"))),
    }
}
