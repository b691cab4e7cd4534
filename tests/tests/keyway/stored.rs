//! Data folders that an earlier program wrote open whole. `tests/cases/stored` has one for each format, and they never change.

use std::process::Command;

use keyway_tests::{Node, lines, program, repository};

/// A node that is stopped, with a copy of a folder.
fn stopped(folder: &str) -> Node {
    let mut node = Node::start();
    node.kill();
    std::fs::remove_dir_all(node.data_dir()).unwrap();
    let copied =
        Command::new("cp").arg("-R").arg(repository("tests/cases/stored").join(folder)).arg(node.data_dir()).status();
    assert!(copied.unwrap().success());
    node
}

fn open(folder: &str) -> Node {
    let mut node = stopped(folder);
    node.restart();
    node
}

#[test]
fn a_folder_of_format_1_opens() {
    let node = open("format-1");
    let client = node.connect("shop");
    assert_eq!(lines(&client, "SELECT * FROM t ORDER BY k"), ["1|Ann|1.50", "2|Bo|NULL"]);
    assert_eq!(lines(&client, "key=2; SELECT * FROM v"), ["Bo"]);
    assert_eq!(lines(&client, "SELECT k FROM t WHERE name = 'Ann'"), ["1"]);
}

/// If this fails, texts give other terms than they did, or the library another layout: raise `keyway_search::FORMAT`.
#[test]
fn a_text_index_of_format_1_finds_each_of_its_texts() {
    let node = open("text-index-1");
    let client = node.connect("texts");
    let texts = lines(&client, "SELECT body FROM t");
    assert_eq!(texts.len(), 7);
    for language in ["english", "german", "russian", "simple"] {
        for text in &texts {
            let sql = format!("SELECT body FROM t WHERE search(body, '\"{text}\"', '{language}')");
            assert_eq!(lines(&client, &sql), [&**text], "{language}");
            assert!(lines(&client, &format!("EXPLAIN ROUTE {sql}"))[0].contains("text index"));
        }
    }
}

#[test]
fn the_one_user_of_format_1_keeps_its_password_and_is_the_administrator() {
    let mut node = stopped("format-1");
    let mut restart = || {
        let mut command = Command::new(program());
        command.env_remove("KEYWAY_ADMIN_PASSWORD");
        node.restart_as(command);
        (node.connect("shop"), std::fs::read_to_string(node.data_dir().join("users.json")).unwrap())
    };
    let (admin, file) = restart();
    assert!(file.contains(r#""format": 1"#));
    lines(&admin, "CREATE USER ann");
    let (admin, file) = restart();
    assert!(file.contains(r#""format": 2"#));
    let users = "SELECT user_name, is_administrator FROM information_schema.users";
    assert_eq!(lines(&admin, users), ["admin|true", "ann|false"]);
}
