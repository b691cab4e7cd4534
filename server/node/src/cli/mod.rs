//! The command line.

mod admin;
mod check;
mod completions;
mod conform;
mod import;
mod link;
mod log;
mod odbc;
mod serve;
mod shell;

use std::process::ExitCode;

use clap::Parser;
use keyway::Config;
use keyway_catalog::Users;
use keyway_protocol::Result;

/// One SQL connection to data that is split by a key
#[derive(Parser, Debug)]
#[command(name = "keyway", version)]
enum Command {
    Serve(Box<serve::Serve>),
    Deploy(admin::Deploy),
    Check(check::Check),
    Conform(conform::Conform),
    Import(import::Import),
    Sql(shell::Sql),
    Versions(admin::Versions),
    Rollback(admin::Rollback),
    Status(admin::Status),
    #[command(subcommand)]
    Node(admin::Retire),
    #[command(subcommand)]
    Link(link::Link),
    Odbc(odbc::Odbc),
    Completions(completions::Completions),
}

pub fn main() -> ExitCode {
    let command = Command::parse();
    // A deploy plans its views, which takes as deep a stack as on the server.
    let thread = std::thread::Builder::new().stack_size(keyway_engine::Session::STACK).spawn(|| match command {
        Command::Serve(command) => command.run(),
        Command::Deploy(command) => command.run(),
        Command::Check(command) => command.run(),
        Command::Conform(command) => command.run(),
        Command::Import(command) => command.run(),
        Command::Sql(command) => command.run(),
        Command::Versions(command) => command.run(),
        Command::Rollback(command) => command.run(),
        Command::Status(command) => command.run(),
        Command::Node(command) => command.run(),
        Command::Link(command) => command.run(),
        Command::Odbc(command) => command.run(),
        Command::Completions(command) => command.run(),
    });
    match thread.map(|thread| thread.join()) {
        Ok(Ok(Ok(()))) => return ExitCode::SUCCESS,
        Ok(Ok(Err(error))) => eprintln!("error {}: {error}", error.state()),
        Ok(Err(_panic)) => {}
        Err(cause) => eprintln!("error: cannot start a thread: {cause}"),
    }
    ExitCode::FAILURE
}

/// A URL, with the environment's token, or else its user and password, where the URL itself cannot sign in.
/// A password alone is the administrator's.
fn config(url: &str) -> Result<Config> {
    let variable = |name| std::env::var(name).ok().filter(|value| !value.is_empty());
    let mut config = Config::parse(url)?;
    if config.user.is_none() && config.password.is_none() && config.tls_cert.is_none() {
        config.token = config.token.or_else(|| variable("KEYWAY_TOKEN"));
    }
    if config.token.is_none() && config.tls_cert.is_none() {
        config.password = config.password.or_else(|| variable("KEYWAY_PASSWORD"));
        config.user = config.user.or_else(|| variable("KEYWAY_USER"));
    }
    config.user = config.user.or_else(|| config.password.as_ref().map(|_| Users::ADMIN.into()));
    Ok(config)
}
