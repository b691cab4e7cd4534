//! Wrong passwords, and tokens.

use std::sync::atomic::{AtomicBool, AtomicU32, Ordering};
use std::time::Instant;

use keyway_tests::eventually;

use super::*;

fn login(node: &Node, user: &str, password: &str) -> String {
    format!("keyway://{}/?user={user}&password={password}&connect_timeout=0", node.address)
}

#[test]
fn each_wrong_password_is_refused_later_and_alike_for_a_user_and_for_none() {
    let node = Node::start();
    let refusals = |user| {
        let began = Instant::now();
        let refusals = [(); 3].map(|()| attempt(&login(&node, user, "wrong")));
        assert!(began.elapsed().as_millis() >= 100 + 200 + 300);
        refusals
    };
    assert_eq!(refusals("admin"), refusals("nobody"));
    assert_eq!(attempt(&login(&node, "admin", PASSWORD)), "admin");
    assert_refused(&login(&node, "admin", &"x".repeat(20_000)), "28000", "at most 16 KB");
}

#[test]
fn the_right_password_gets_through_a_flood_of_wrong_ones() {
    let mut node = Node::start();
    // So that it has to check the right one slowly too.
    node.restart();
    let peak_megabytes = || {
        let status = std::fs::read_to_string(format!("/proc/{}/status", node.pid())).unwrap();
        status.split("VmHWM:").nth(1).unwrap().split_whitespace().next().unwrap().parse::<u64>().unwrap() >> 10
    };
    let (before, sent, is_over) = (peak_megabytes(), AtomicU32::new(0), AtomicBool::new(false));
    std::thread::scope(|flood| {
        for guesser in 0..12 {
            let user = if guesser % 3 == 0 { "admin".into() } else { format!("user{guesser}") };
            let (node, sent, is_over) = (&node, &sent, &is_over);
            flood.spawn(move || {
                while let (false, guess @ ..200) =
                    (is_over.load(Ordering::Relaxed), sent.fetch_add(1, Ordering::Relaxed))
                {
                    assert_refused(&login(node, &user, &guess.to_string()), "28P01", "wrong");
                }
            });
        }
        eventually("the flood is on", || sent.load(Ordering::Relaxed) > 12);
        let outcomes = [(); 3].map(|()| attempt(&login(&node, "admin", PASSWORD)));
        is_over.store(true, Ordering::Relaxed);
        assert_eq!(outcomes, ["admin"; 3]);
    });
    // Each check takes 19 MB.
    assert!(peak_megabytes() - before < 150, "from {before} to {} MB", peak_megabytes());
}
