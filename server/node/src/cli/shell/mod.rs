//! `keyway sql`: runs statements from a terminal, a file, a pipe or the command line.

mod command;
mod completion;
mod connection;
mod names;
mod prompt;
mod script;
mod table;
mod terminal;

use std::fs::File;
use std::io::{self, ErrorKind, IsTerminal, Write};
use std::path::PathBuf;
use std::rc::Rc;
use std::time::Instant;

use clap::{Args, ValueEnum};
use keyway_protocol::{Error, Result, Value};

use crate::format::{Csv, JsonObjects, Writer};
use connection::Connection;
use script::{Step, Steps};
use table::Table;

/// Run SQL, at a prompt or from a script
#[derive(Args, Debug)]
pub struct Sql {
    /// keyway://HOST:PORT/TABLESPACE; KEYWAY_USER and KEYWAY_PASSWORD, or KEYWAY_TOKEN, sign in
    #[arg(default_value = "keyway://127.0.0.1:4412")]
    url: String,
    /// Run these statements and exit; may be repeated
    #[arg(short, long = "command", value_name = "SQL", allow_hyphen_values = true)]
    commands: Vec<String>,
    /// Run the statements of a file and exit, after any -c; may be repeated, and - is standard input
    #[arg(short, long = "file", value_name = "FILE")]
    files: Vec<PathBuf>,
    /// How to print results
    #[arg(long, value_enum, default_value = "table")]
    format: Format,
    /// Print each statement's time on standard error, as the prompt always does
    #[arg(long)]
    timing: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
enum Format {
    Table,
    Csv,
    Json,
}

/// Why the shell does not go on to the next statement.
enum Stop {
    /// The user has asked to leave, or nobody reads the output any more.
    Quit,
    Failed(Error),
}

impl From<Error> for Stop {
    fn from(error: Error) -> Stop {
        Stop::Failed(error)
    }
}

struct Shell {
    connection: Rc<Connection>,
    format: Format,
    timing: bool,
}

impl Sql {
    pub fn run(mut self) -> Result<()> {
        let scripted = !self.commands.is_empty() || !self.files.is_empty();
        let interactive = !scripted && io::stdin().is_terminal();
        let connection = Rc::new(Connection::open(super::config(&self.url)?, interactive)?);
        let mut shell = Shell { connection, format: self.format, timing: self.timing || interactive };
        if interactive {
            return prompt::run(&mut shell);
        }
        self.files.extend((!scripted).then(|| "-".into()));
        match self.run_scripts(&mut shell) {
            Ok(()) | Err(Stop::Quit) => Ok(()),
            Err(Stop::Failed(error)) => Err(error),
        }
    }

    fn run_scripts(&self, shell: &mut Shell) -> Result<(), Stop> {
        for commands in &self.commands {
            script::read(commands.as_bytes(), None, |steps| shell.run(steps))?;
        }
        for path in &self.files {
            if path.as_os_str() == "-" {
                script::read(io::stdin(), Some("standard input"), |steps| shell.run(steps))?;
            } else {
                let file = File::open(path).map_err(|cause| Error::io(path.display(), cause))?;
                script::read(file, Some(&path.to_string_lossy()), |steps| shell.run(steps))?;
            }
        }
        Ok(())
    }
}

impl Shell {
    /// Stops at the first step that fails.
    fn run(&mut self, steps: Steps) -> Result<(), Stop> {
        for step in steps.list {
            let outcome = match step.is_command {
                true => command::run(self, step.text.trim()),
                false => self.timed(&step),
            };
            match outcome {
                Err(Stop::Failed(error)) => return Err(terminal::explain(&error, &step, steps.source).into()),
                other => other?,
            }
        }
        Ok(())
    }

    fn timed(&self, statement: &Step) -> Result<(), Stop> {
        let start = Instant::now();
        self.query(&statement.text, &[])?;
        if self.timing {
            terminal::note(format_args!("Time: {:.3} ms", start.elapsed().as_secs_f64() * 1000.0));
        }
        Ok(())
    }

    /// Prints a result as it arrives.
    fn query(&self, sql: &str, parameters: &[Value]) -> Result<(), Stop> {
        let (mut result, mut out) = (self.connection.query(sql, parameters)?, Vec::new());
        let columns = result.rows.columns().clone();
        if !columns.is_empty() {
            let mut writer: Box<dyn Writer> = match self.format {
                Format::Table => Box::new(Table::new(&columns)),
                Format::Csv => Box::new(Csv::begin(&columns, &mut out)),
                Format::Json => Box::new(JsonObjects::begin(&columns, &mut out)),
            };
            while let Some(batch) = result.next()? {
                writer.rows(batch, &columns, &mut out)?;
                print(&out)?;
                out.clear();
            }
            writer.end(&mut out)?;
            print(&out)?;
        }
        if let Some(count) = result.rows.update_count().filter(|count| *count > 0) {
            terminal::note(format_args!("{count} {} changed", if count == 1 { "row" } else { "rows" }));
        }
        for warning in result.rows.warnings() {
            terminal::note(format_args!("warning {}: {}", warning.state(), terminal::harmless(warning.message())));
        }
        Ok(())
    }
}

/// A file or a pipe gets every value exactly, and a terminal gets no control character but the line's end.
fn print(bytes: &[u8]) -> Result<(), Stop> {
    let mut out = io::stdout().lock();
    let written = match out.is_terminal() {
        true => {
            let text = String::from_utf8_lossy(bytes);
            out.write_all(Vec::from_iter(text.split('\n').map(terminal::harmless)).join("\n").as_bytes())
        }
        false => out.write_all(bytes),
    };
    written.and_then(|()| out.flush()).map_err(|cause| match cause.kind() {
        ErrorKind::BrokenPipe => Stop::Quit,
        _ => Error::io("standard output", cause).into(),
    })
}
