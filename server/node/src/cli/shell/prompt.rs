//! The prompt: line editing, statements of several lines, and history.

use std::path::PathBuf;

use keyway_protocol::{Error, Result, SqlState};
use rustyline::error::ReadlineError;
use rustyline::history::FileHistory;
use rustyline::{Behavior, CompletionType, Config, Editor};

use super::completion::Completion;
use super::script::{Script, Steps};
use super::terminal::{harmless, note};
use super::{Shell, Stop};

const HISTORY_ENTRIES: usize = 2000;

struct Prompt {
    editor: Editor<Completion, FileHistory>,
    /// The editor lets only its owner read the file.
    history: Option<PathBuf>,
}

pub fn run(shell: &mut Shell) -> Result<()> {
    let mut prompt = Prompt::new(Completion(shell.connection.clone())).map_err(unusable)?;
    let name = Some(&*shell.connection.tablespace).filter(|name| !name.is_empty()).unwrap_or("keyway");
    let name = harmless(name).into_owned();
    note("End a statement with a semicolon. \\help lists the commands.");
    let (mut script, mut entry) = (Script::default(), String::new());
    loop {
        let lead = if script.is_unfinished() { format!("{:>1$}> ", "...", name.len()) } else { format!("{name}> ") };
        let lines = match prompt.editor.readline(&lead) {
            Ok(lines) => lines,
            Err(ReadlineError::Interrupted) => {
                (script, entry) = Default::default();
                continue;
            }
            Err(ReadlineError::Eof) => return Ok(()),
            Err(error) => return Err(unusable(error)),
        };
        lines.split('\n').for_each(|line| script.push(line));
        entry.extend([&lines, "\n"]);
        let list = script.take();
        if !script.is_unfinished() {
            prompt.remember(std::mem::take(&mut entry).trim_end());
        }
        match shell.run(Steps { list, source: None }) {
            Ok(()) => {}
            Err(Stop::Quit) => return Ok(()),
            Err(Stop::Failed(error)) => note(format_args!("error {}: {error}", error.state())),
        }
    }
}

fn unusable(error: ReadlineError) -> Error {
    SqlState::IO.error(format!("the terminal cannot be read: {error}"))
}

impl Prompt {
    fn new(completion: Completion) -> rustyline::Result<Prompt> {
        let config = Config::builder()
            .max_history_size(HISTORY_ENTRIES)?
            .history_ignore_space(true)
            .completion_type(CompletionType::List)
            // The prompt stays out of results that are sent to a file.
            .behavior(Behavior::PreferTerm);
        let mut editor = Editor::with_config(config.build())?;
        editor.set_helper(Some(completion));
        let history = std::env::var_os("KEYWAY_HISTORY").map(PathBuf::from);
        let history = history.or_else(|| Some(std::env::home_dir()?.join(".keyway_history")));
        let mut prompt = Prompt { editor, history: history.filter(|path| !path.as_os_str().is_empty()) };
        if let Some(path) = prompt.history.as_ref().filter(|path| path.exists()) {
            let loaded = prompt.editor.load_history(path);
            prompt.check(loaded);
        }
        Ok(prompt)
    }

    fn remember(&mut self, entry: &str) {
        let saved = self.editor.add_history_entry(entry).and_then(|_| match &self.history {
            Some(path) => self.editor.append_history(path),
            None => Ok(()),
        });
        self.check(saved);
    }

    /// The shell goes on without a history file that it cannot use.
    fn check(&mut self, outcome: rustyline::Result<()>) {
        if let Err(error) = outcome
            && let Some(path) = self.history.take()
        {
            note(format_args!("history is not kept in {}: {error}", path.display()));
        }
    }
}
