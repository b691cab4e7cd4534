//! `keyway sql`, from scripts and through a pseudo-terminal.

use std::fs::File;
use std::io::{BufRead, BufReader, Read, Write};
use std::os::fd::AsFd;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::{Child, Command, Output, Stdio};

use keyway_tests::{Node, PASSWORD, program};
use nix::poll::{PollFd, PollFlags, poll};
use nix::pty::{Winsize, openpty};
use serde_json::json;

const ENDLESS: &str = "SELECT * FROM generate_series(1, 1000000000000) AS s(n)";

fn shop() -> Node {
    let node = Node::start();
    node.file("item.csv", "id,label,Unit Price\n1,東京,1.50\n2,\"\",\n10,,-0.05\n11,\"a,\"\"b\"\"\n\u{1b}[2J\",3\n");
    node.deploy(&node.file("shop.toml", "name = 'shop'\n[tables.item]\nkey = 'id'\nfrom = 'item.csv'"));
    node
}

fn spawn(node: &Node, arguments: &[&str]) -> Child {
    let mut command = node.command();
    command.args(["sql", &node.url("shop")]).args(arguments);
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap()
}

/// Whether it succeeded, its output and its errors.
fn ended(shell: Child) -> (bool, String, String) {
    let Output { status, stdout, stderr } = shell.wait_with_output().unwrap();
    (status.success(), String::from_utf8(stdout).unwrap(), String::from_utf8(stderr).unwrap())
}

#[track_caller]
fn printed(node: &Node, arguments: &[&str]) -> String {
    let (succeeded, output, errors) = ended(spawn(node, arguments));
    assert!(succeeded && errors.is_empty(), "{errors}");
    output
}

#[test]
fn each_format_keeps_every_value() {
    let (node, all) = (shop(), "SELECT * FROM item ORDER BY id");
    let table = [
        " id | label            | Unit Price",
        "----+------------------+------------",
        "  1 | 東京             |       1.50",
        "  2 |                  |       NULL",
        " 10 | NULL             |      -0.05",
        " 11 | a,\"b\"\\n\\u001b[2J |       3.00",
        "(4 rows)",
    ];
    assert_eq!(Vec::from_iter(printed(&node, &["-c", all]).lines()), table);
    let csv = "id,label,Unit Price\n1,東京,1.50\n2,\"\",\n10,,-0.05\n11,\"a,\"\"b\"\"\n\u{1b}[2J\",3.00\n";
    assert_eq!(printed(&node, &["-c", all, "--format", "csv"]), csv);

    let json =
        |sql| serde_json::from_str::<serde_json::Value>(&printed(&node, &["--format", "json", "-c", sql])).unwrap();
    assert_eq!(json("SELECT * FROM item WHERE id = 10"), json!([{ "id": 10, "label": null, "Unit Price": "-0.05" }]));
    assert_eq!(json("SELECT 1 AS a, 2 AS a, 3 AS a_2"), json!([{ "a": 1, "a_3": 2, "a_2": 3 }]));
    assert_eq!(json("SELECT * FROM item WHERE id = 5"), json!([]));
}

#[test]
fn a_table_repeats_its_labels_when_a_later_page_is_wider() {
    let sql = "SELECT CASE WHEN n <= 2000 THEN 1 ELSE 12345 END AS n, 'x' AS x FROM generate_series(1, 2001) AS s(n) ORDER BY 1";
    let output = printed(&shop(), &["-c", sql]);
    assert_eq!(output.matches("n | x").count(), 2);
    assert!(output.ends_with(" 1 | x\n\n     n | x\n-------+---\n 12345 | x\n(2001 rows)\n"));
}

#[test]
fn a_script_runs_in_order_and_stops_at_its_first_error() {
    let node = shop();
    let script = "\u{feff}-- a; comment\r\n\\format csv\r\nkey=1;\r\nSELECT count(*) AS n FROM item; SELECT 'a;\n\\q' AS t;\n\n\
                  SELECT id,\n\t'東京', lable\nFROM item;\nSELECT 'not reached'";
    let (succeeded, output, errors) = ended(spawn(&node, &["-f", &node.file("a.sql", script).to_string_lossy()]));
    assert_eq!((succeeded, output.as_str()), (false, "n\n1\nt\n\"a;\n\\q\"\n"));
    assert!(
        errors.starts_with("error 42703: ") && errors.contains("a.sql, line 8: ") && errors.contains("label"),
        "{errors}"
    );
    assert!(errors.ends_with("\n   '東京', lable\n           ^\n"), "{errors}");
}

#[test]
fn bad_input_is_an_error_that_names_the_cause() {
    let node = shop();
    let utf16 = node.file("utf16.sql", b"\xff\xfeS\0").to_string_lossy().into_owned();
    let long = node.file("long.sql", format!("SELECT '{}", ";\n".repeat(2_300_000))).to_string_lossy().into_owned();
    let cases = [
        (["-f", "missing.sql"], "missing.sql"),
        (["-f", &utf16], "line 1: the text is not UTF-8"),
        (["-f", &long], "over the limit"),
        (["-c", "SELECT 'open"], "42601"),
        (["-c", "\\descibe item"], "try \\describe"),
        (["-c", "\\d itme"], "did you mean \"item\""),
        (["-c", "\\format xml"], "table|csv|json"),
    ];
    for (arguments, cause) in cases {
        let (succeeded, _, errors) = ended(spawn(&node, &arguments));
        assert!(!succeeded && errors.contains(cause), "{cause}: {errors}");
    }
}

#[test]
fn commands_list_tables_and_columns() {
    let output =
        printed(&shop(), &["--format", "csv", "-c", "\\tables", "-c", "\\d shop.ITEM;", "-c", "\\q\nSELECT 1"]);
    let expected = "tablespace,name,type,row_count\nshop,item,base table,4\nname,type,width,nullable\nid,bigint,,true\n\
                    label,character varying,10,true\nUnit Price,\"numeric(3,2)\",,true\n";
    assert_eq!(output, expected);
}

#[test]
fn piped_statements_are_answered_as_they_arrive() {
    let node = shop();
    let mut shell = spawn(&node, &["--format", "csv", "--timing"]);
    let mut input = shell.stdin.take().unwrap();
    input.write_all(b"SELECT 1 AS a;\n").unwrap();
    let mut first = [0; 4];
    shell.stdout.as_mut().unwrap().read_exact(&mut first).unwrap();
    assert_eq!(&first, b"a\n1\n");
    input.write_all(b"SELECT 2 AS b").unwrap();
    drop(input);
    let (succeeded, output, errors) = ended(shell);
    assert_eq!((succeeded, output.as_str(), errors.matches("Time: ").count()), (true, "b\n2\n", 2));
}

#[test]
fn every_format_streams_and_ends_quietly_when_its_reader_leaves() {
    let node = shop();
    for format in ["table", "csv", "json"] {
        let mut shell = spawn(&node, &["--format", format, "-c", ENDLESS]);
        assert_eq!(BufReader::new(shell.stdout.take().unwrap()).lines().take(5000).count(), 5000);
        assert_eq!(ended(shell), (true, String::new(), String::new()));
    }
}

#[test]
fn an_interrupt_fails_a_script() {
    let node = shop();
    let mut shell = spawn(&node, &["--format", "json", "-c", ENDLESS, "-c", "SELECT 'not reached'"]);
    shell.stdout.as_mut().unwrap().read_exact(&mut [0]).unwrap();
    nix::sys::signal::kill(nix::unistd::Pid::from_raw(shell.id() as i32), nix::sys::signal::SIGINT).unwrap();
    let (succeeded, output, errors) = ended(shell);
    assert!(!succeeded && errors.contains("57014") && !output.contains([']', 'r']), "{errors}");
}

/// A shell on a pseudo-terminal.
struct Terminal {
    shell: Child,
    master: File,
    unread: Vec<u8>,
}

impl Terminal {
    fn open(node: &Node, history: &Path) -> Terminal {
        let pty = openpty(&Winsize { ws_row: 40, ws_col: 200, ws_xpixel: 0, ws_ypixel: 0 }, None).unwrap();
        let side = || pty.slave.try_clone().unwrap();
        // Only a controlling terminal turns Ctrl-C into a signal.
        let mut command = Command::new("setsid");
        command.arg("--ctty").arg(program()).args(["sql", &node.url("shop")]);
        command.env("KEYWAY_PASSWORD", PASSWORD).env("KEYWAY_HISTORY", history).env("TERM", "xterm");
        let shell = command.stdin(side()).stdout(side()).stderr(side()).spawn().expect("setsid, of util-linux, runs");
        let mut terminal = Terminal { shell, master: pty.master.into(), unread: Vec::new() };
        terminal.until("shop> ");
        terminal
    }

    /// Types some keys, and gives what is shown up to the end of `awaited`.
    fn keys(&mut self, keys: &str, awaited: &str) -> String {
        self.master.write_all(keys.as_bytes()).unwrap();
        self.until(awaited)
    }

    /// Types a statement's last keys, and gives what is shown before the next prompt.
    fn run(&mut self, keys: &str, awaited: &str) -> String {
        self.keys(keys, awaited) + &self.until("shop> ")
    }

    fn shows_more(&self, within_millis: u16) -> bool {
        poll(&mut [PollFd::new(self.master.as_fd(), PollFlags::POLLIN)], within_millis).unwrap() > 0
    }

    fn until(&mut self, awaited: &str) -> String {
        let mut searched = 0;
        loop {
            if let Some(at) = self.unread[searched..].windows(awaited.len()).position(|text| text == awaited.as_bytes())
            {
                return String::from_utf8(self.unread.drain(..searched + at + awaited.len()).collect()).unwrap();
            }
            searched = self.unread.len().saturating_sub(awaited.len());
            assert!(
                self.shows_more(60_000),
                "{awaited:?} did not come after {:?}",
                String::from_utf8_lossy(&self.unread)
            );
            let mut buffer = [0; 4096];
            let count = self.master.read(&mut buffer).unwrap();
            self.unread.extend(&buffer[..count]);
        }
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        _ = self.shell.kill();
        _ = self.shell.wait();
    }
}

#[test]
fn the_prompt_takes_several_lines_and_remembers_them_privately() {
    let node = shop();
    let history = node.file("h", "").with_file_name("history");
    let mut terminal = Terminal::open(&node, &history);
    terminal.keys("key=10;\r", "...> ");
    terminal.keys("SELECT id * 111\r", "...> ");
    assert!(terminal.run("FROM item;\r", " 1110").contains("Time: "));
    terminal.run(" SELECT nothing;\r", "error 42703");
    terminal.master.write_all(b"\x04").unwrap();
    assert!(terminal.shell.wait().unwrap().success());
    assert_eq!(history.metadata().unwrap().permissions().mode() & 0o777, 0o600);

    Terminal::open(&node, &history).run("\x1b[A\r", " 1110");
}

#[test]
fn tab_completes_tables_columns_and_commands() {
    let node = shop();
    let mut terminal = Terminal::open(&node, &node.file("history", ""));
    terminal.run("SELECT LA\t FROM it\t WHERE id = 1;\r", "東京");
    terminal.run("SELECT i.uni\t FROM shop.i\t i WHERE id = 10;\r", "-0.05");
    terminal.run("\\desc\t i\t\r", "numeric(3,2)");
}

#[test]
fn control_characters_never_reach_a_terminal() {
    let node = shop();
    let mut terminal = Terminal::open(&node, &node.file("history", ""));
    for format in ["table", "csv", "json"] {
        terminal.run(&format!("\\format {format}\r"), "\n");
        let shown = terminal.run("SELECT label || chr(155) FROM item WHERE id = 11;\r", "\\u001b[2J\\u009b");
        assert!(!shown.contains("\u{1b}[2J") && !shown.contains('\u{9b}'));
    }
    assert!(!terminal.run("SELECT CAST(label AS INT) FROM item WHERE id = 11;\r", "error 22").contains("\u{1b}[2J"));
}

#[test]
fn ctrl_c_cancels_a_query_or_a_statement_and_the_shell_goes_on() {
    let node = shop();
    let mut terminal = Terminal::open(&node, &node.file("history", ""));
    // One row at once and then none, so the shell is waiting for the node.
    terminal.run("\\format csv\r", "\n");
    terminal.keys(&format!("SELECT 111 * 7 UNION ALL SELECT sum(n % 7) FROM ({ENDLESS}) AS e;\r"), "777");
    terminal.run("\x03", "error 57014");
    terminal.keys("SELECT 'unfinished\r", "...> ");
    terminal.keys("\x03", "shop> ");
    terminal.run("SELECT 111 * 8;\r", "888");
}

#[test]
fn a_second_ctrl_c_leaves_a_node_that_does_not_answer_and_the_shell_reconnects() {
    let node = shop();
    let mut terminal = Terminal::open(&node, &node.file("history", ""));
    terminal.run("\\format csv\r", "\n");
    terminal.keys(&format!("SELECT 111 * 7 UNION ALL SELECT sum(n % 7) FROM ({ENDLESS}) AS e;\r"), "777");
    node.signal("STOP");
    // Signals that come close together count as one, so the key is pressed until it works.
    loop {
        terminal.keys("\x03", "^C");
        if !terminal.unread.is_empty() || terminal.shows_more(500) {
            break;
        }
    }
    terminal.run("", "57014");
    node.signal("CONT");
    terminal.run("SELECT 111 * 8;\r", "888");
}
