//! Connectors from outside, and the suite that every connector passes.

mod built_in;
mod outside;
mod tutorial;

use std::process::Command;

use keyway_tests::program;

/// Runs `keyway conform` on a tablespace file's text, and gives a line for each check, with single spaces. It is an
/// error if one has failed.
pub fn conform(text: &str) -> Result<Vec<String>, Vec<String>> {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("t.toml");
    std::fs::write(&file, format!("name = 't'\n{text}")).unwrap();
    let output = Command::new(program()).arg("conform").arg(file).output().unwrap();
    let said = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
    let lines = said.lines().map(|line| Vec::from_iter(line.split_whitespace()).join(" ")).collect();
    if output.status.success() { Ok(lines) } else { Err(lines) }
}

/// Every source passes, and these checks are among those that had cases.
#[track_caller]
pub fn assert_conforms(text: &str, checks: &[&str]) {
    let lines = conform(text).unwrap_or_else(|lines| panic!("{lines:#?}"));
    for check in checks {
        assert!(lines.iter().any(|line| line.contains(&format!(" {check} ok ("))), "{check}: {lines:#?}");
    }
}
