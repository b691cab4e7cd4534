//! Frames read back as they were written, and malformed ones are refused.

use keyway_protocol::frame::*;
use keyway_protocol::key::{NodeMap, Scheme, TableMap, TablespaceMap};
use keyway_protocol::{Column, SqlState, Type};
use proptest::prelude::*;
use proptest::sample::Index;

use crate::generate::{exactly, seeded, ty, value};

fn columns() -> impl Strategy<Value = Vec<Column>> {
    let column = (".{0,4}", ty(), any::<bool>(), prop::option::of(0..9u32));
    prop::collection::vec(column.prop_map(|(name, ty, nullable, width)| Column { name, ty, nullable, width }), 0..3)
}

fn request() -> impl Strategy<Value = Request<'static>> {
    let values = || prop::collection::vec(ty().prop_flat_map(value), 0..4);
    let execute = (values(), values(), any::<(u64, u32, bool, u32)>()).prop_map(|(parameters, key, rest)| {
        let ((max_rows, timeout_millis, transactional, credit), sql) = (rest, "SELECT '😀\0', ?");
        let query = Query {
            sql,
            parameters: parameters.into(),
            key: key.into(),
            max_rows,
            timeout_millis,
            transactional,
            read_only: !transactional,
            isolated: transactional,
            batch: credit,
            generated: transactional.then(|| vec![1.into(), "id".into()]),
        };
        Request::Execute { query, credit }
    });
    let plain =
        vec![Request::Describe { sql: "é" }, Request::Credit { bytes: 9 }, Request::Close, Request::Ping, Request::Map];
    prop_oneof![4 => execute, 1 => prop::sample::select(plain), 1 => switches().prop_map(Request::Require)]
}

fn switches() -> impl Strategy<Value = Vec<Switch>> {
    let switch = (".{0,4}", any::<u64>(), ".{0,4}");
    prop::collection::vec(switch.prop_map(|(tablespace, counter, node)| Switch { tablespace, counter, node }), 0..3)
}

fn reply() -> impl Strategy<Value = Reply<'static>> {
    let scheme = prop_oneof![
        (1..9u32).prop_map(|partitions| Scheme::Hash { partitions }),
        prop::collection::vec(prop::collection::vec(any::<u8>(), 0..3), 0..3)
            .prop_map(|bounds| Scheme::Range { bounds }),
    ];
    let holders = prop::collection::vec(prop::collection::vec(any::<u32>(), 0..3), 0..3);
    let table = (".{0,4}", columns(), columns(), scheme, holders)
        .prop_map(|(name, columns, key, scheme, holders)| TableMap { name, columns, key, scheme, holders });
    let node = any::<(String, String, String, bool)>().prop_map(|(identity, address, fingerprint, serves)| NodeMap {
        identity,
        address,
        fingerprint,
        serves,
    });
    let hold = prop::sample::select(vec![Hold::Nothing, Hold::Transaction, Hold::Settings]);
    let error = || (".{0,9}", 0..3u64).prop_map(|(message, line)| SqlState::SYNTAX.error(message).at(line, 4));
    prop_oneof![
        any::<([String; 6], u64)>().prop_map(
            |([token, node, server_version, user, tablespace, identity], topology)| {
                Reply::Welcome(Welcome { token, node, server_version, user, tablespace, identity, topology })
            }
        ),
        (hold, any::<[u64; 2]>(), switches()).prop_map(|(hold, [topology, version], switches)| {
            Reply::Standing(Standing { hold, topology, version, switches })
        }),
        prop::sample::select(vec![
            Reply::Columns(b"abc"),
            Reply::Batch(b"de"),
            Reply::Count(u64::MAX),
            Reply::Progress
        ]),
        prop::collection::vec(prop::option::of(ty()), 0..4).prop_map(Reply::Parameters),
        (
            any::<(String, u64, Option<(String, String)>, Option<String>)>(),
            prop::collection::vec(table, 0..3),
            prop::collection::vec(node, 0..3)
        )
            .prop_map(|((name, version, view, function), tables, nodes)| Reply::Map(TablespaceMap {
                name,
                version,
                tables,
                views: Vec::from_iter(view),
                functions: Vec::from_iter(function),
                nodes
            })),
        any::<(u64, Vec<u32>)>().prop_map(|(version, partitions)| Reply::End(Summary { version, partitions })),
        error().prop_map(Reply::Warning),
        error().prop_map(Reply::Error),
    ]
}

/// The kind and body of the one frame in `bytes`, which has request id 7.
fn opened(bytes: &[u8]) -> (u8, &[u8]) {
    assert_eq!(Header::read(&bytes[..HEADER_LENGTH - 1], MAX_REQUEST), Ok(None));
    let header = Header::read(bytes, MAX_REQUEST).unwrap().unwrap();
    assert_eq!((header.request, header.length), (7, bytes.len() - HEADER_LENGTH));
    (header.kind, &bytes[HEADER_LENGTH..])
}

proptest! {
    #![proptest_config(seeded(1000))]

    #[test]
    fn a_request_reads_back_whole_and_not_when_cut(request in request()) {
        let mut bytes = Vec::new();
        request.write(7, &mut bytes).unwrap();
        let (kind, body) = opened(&bytes);
        prop_assert_eq!(exactly(&Request::read(kind, body).unwrap()), exactly(&request));
        prop_assert!((0..body.len()).all(|length| Request::read(kind, &body[..length]).is_err()));
    }

    #[test]
    fn a_reply_reads_back(reply in reply()) {
        let mut bytes = Vec::new();
        reply.write(7, &mut bytes).unwrap();
        let (kind, body) = opened(&bytes);
        prop_assert_eq!(Reply::read(kind, body), Ok(reply));
    }

    #[test]
    fn columns_read_back(columns in columns()) {
        prop_assert_eq!(read_columns(&write_columns(&columns)), Ok(columns));
    }

    #[test]
    fn a_garbled_frame_is_a_protocol_violation_or_another_frame(request in request(), reply in reply(), at: Index, byte: u8) {
        let mut frames = [Vec::new(), Vec::new()];
        request.write(7, &mut frames[0]).and(reply.write(7, &mut frames[1])).unwrap();
        for mut frame in frames {
            let at = at.index(frame.len());
            frame[at] = byte;
            let (kind, body) = (frame[5], &frame[HEADER_LENGTH..]);
            // Printing a value reaches every part of it.
            let printed = Request::read(kind, body).map(|request| match request {
                Request::Execute { query, .. } => query.parameters.iter().map(ToString::to_string).collect(),
                _ => String::new(),
            });
            for error in printed.err().into_iter().chain(Reply::read(kind, body).err()) {
                prop_assert_eq!(error.state(), SqlState::PROTOCOL_VIOLATION);
            }
        }
    }
}

#[test]
fn a_frame_past_the_limit_is_neither_written_nor_awaited() {
    let mut out = vec![1, 2, 3];
    let refusal = Request::Describe { sql: &" ".repeat(MAX_REQUEST) }.write(1, &mut out).unwrap_err();
    assert_eq!((refusal.state(), out), (SqlState::LIMIT_EXCEEDED, vec![1, 2, 3]));

    let header = [0xFF, 0xFF, 0xFF, 0xFF, PROTOCOL_VERSION, 1, 0, 0, 1, 0, 0, 0];
    assert_eq!(Header::read(&header, MAX_REQUEST).unwrap_err().state(), SqlState::LIMIT_EXCEEDED);
}

#[test]
fn another_protocol_version_is_refused_by_its_number() {
    let header = [0, 0, 0, 0, 99, 5, 0, 0, 1, 0, 0, 0];
    assert!(Header::read(&header, MAX_REQUEST).unwrap_err().message().contains("protocol 99"));
}

#[test]
fn a_count_that_the_body_cannot_hold_is_refused() {
    let mut columns = write_columns(&[Column::new("a", Type::Int)]);
    columns[..4].fill(0xFF);
    assert_eq!(read_columns(&columns).unwrap_err().state(), SqlState::PROTOCOL_VIOLATION);
}
