//! Users, roles and tokens, and what nodes make of each other's.

use keyway_catalog::{AccountKind, Accounts, Level, Right, Users};
use keyway_protocol::Result;
use tempfile::TempDir;

fn node() -> (Users, TempDir) {
    let folder = tempfile::tempdir().unwrap();
    let first = r#"{"format": 1, "users": [{"name": "admin", "password_hash": "x"}], "given": null}"#;
    std::fs::write(folder.path().join("users.json"), first).unwrap();
    (Users::open(folder.path(), None).unwrap(), folder)
}

fn meet(one: &Users, other: &Users) {
    one.adopt(&other.accounts()).unwrap();
    other.adopt(&one.accounts()).unwrap();
}

fn read(tablespace: &str) -> Right {
    Right::data(Level::Read, tablespace, None)
}

#[test]
fn a_token_gives_its_user_until_it_is_dropped_and_is_not_stored() {
    let (users, folder) = node();
    let create = |all: &mut Accounts| all.create("Ann", AccountKind::User).and(all.create_token("ann", "ci", None));
    let token = users.change(create).unwrap();
    let rights = users.user_of_token(&token).unwrap();
    assert_eq!((&*rights.name, users.user_of_token(&format!("{token}0"))), ("Ann", None));
    assert!(!std::fs::read_to_string(folder.path().join("users.json")).unwrap().contains(&token[20..]));
    assert!(Users::open(folder.path(), None).unwrap().user_of_token(&token).is_some());
    users.change(|all| all.remove_token("ann", "CI")).unwrap();
    assert_eq!((users.user_of_token(&token), users.renew(&rights)), (None, None));
}

#[test]
fn a_revoke_and_a_drop_outlast_what_a_node_that_was_cut_off_did() {
    let ((here, _kept), (there, _also_kept)) = (node(), node());
    for name in ["ann", "bob"] {
        here.change(|all| all.create(name, AccountKind::User).and(all.grant(read("a"), name, "admin"))).unwrap();
    }
    meet(&here, &there);
    here.change(|all| all.revoke(&read("a"), "ann").and(all.remove("bob", AccountKind::User))).unwrap();
    there.change(|all| all.grant(read("b"), "ann", "admin").and(all.set_password("bob", Some("new")))).unwrap();
    meet(&here, &there);
    for users in [&here, &there] {
        assert_eq!(Vec::from_iter(users.rights("ann").unwrap().held()), [&read("b")]);
        assert!(users.rights("bob").is_none());
    }
}

#[test]
fn nodes_come_to_agree_whatever_each_has_changed() {
    let (nodes, mut seed) = ([node(), node(), node()], 7u64);
    let mut draw = |count: usize| {
        seed = seed.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
        (seed >> 33) as usize % count
    };
    for _ in 0..150 {
        let (users, name, other) = (&nodes[draw(3)].0, ["a", "b", "C"][draw(3)], ["a", "b", "c"][draw(3)]);
        let (kind, action) = ([AccountKind::User, AccountKind::Role][draw(2)], draw(8));
        let change = |all: &mut Accounts| -> Result<()> {
            match action {
                0 | 1 => all.create(name, kind),
                2 => all.remove(name, kind),
                3 => all.grant(read(other), name, "admin"),
                4 => all.revoke(&read(other), name),
                5 => all.grant(all.role(other)?, name, "admin"),
                _ => all.create_token(name, other, None).map(drop),
            }
        };
        if users.change(change).is_err() {
            users.adopt(&nodes[draw(3)].0.accounts()).unwrap();
        }
    }
    [(0, 1), (1, 2), (0, 1)].into_iter().for_each(|(one, other)| meet(&nodes[one].0, &nodes[other].0));
    let [first, second, third] = nodes.each_ref().map(|(users, _)| serde_json::to_string(&users.accounts()).unwrap());
    assert!(first == second && second == third, "{first}\n{second}\n{third}");
}
