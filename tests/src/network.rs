//! Tests that need more of a network than loopback, and so make their own.

use std::process::Command;

/// False, once the calling test has passed in a network namespace of its own, which nothing leaves. True in there.
/// `setup` holds the shell's commands that furnish it.
pub fn is_in_own_network(setup: &str) -> bool {
    const INSIDE: &str = "KEYWAY_TEST_NAMESPACE";
    if std::env::var_os(INSIDE).is_some() {
        return true;
    }
    let (test, mut inside) = (std::thread::current(), Command::new("unshare"));
    inside.args([
        "--map-root-user",
        "--net",
        "sh",
        "-c",
        &format!("ip link set lo up && {setup} && exec \"$@\""),
        "sh",
    ]);
    inside.arg(std::env::current_exe().expect("a test has a path"));
    inside.args(["--exact", test.name().expect("a test's thread has its name")]);
    let output = inside.env(INSIDE, "1").output().expect("unshare runs");
    let printed = String::from_utf8_lossy(&output.stdout) + String::from_utf8_lossy(&output.stderr);
    assert!(printed.contains("1 passed"), "{printed}");
    false
}
