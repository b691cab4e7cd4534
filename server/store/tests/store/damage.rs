//! A changed, swapped or missing file is an error, and never a wrong row.

use std::fs;
use std::os::unix::fs::FileExt;

use keyway_protocol::key::KeySet;
use keyway_protocol::{Result, SqlState};

use crate::fixture::Stored;

fn small() -> Stored {
    Stored::new((0..6).map(|n| (Some(n.to_string()), n)).collect(), 3)
}

/// Touches every part of every file.
fn read_all(stored: &Stored) -> Result<()> {
    let (table, all) = (stored.table(), KeySet::all());
    table.find(0, &all.ranges()[0], &mut Vec::new())?;
    table.find_indexed(0, 0, &all.ranges()[0], usize::MAX, &mut Vec::new())?;
    (0..table.batches(0)?).try_for_each(|batch| table.batch(0, batch).map(drop))
}

#[test]
fn a_flipped_bit_or_a_changed_length_anywhere_is_damage() {
    for stored in [small(), Stored::new(Vec::new(), 1)] {
        for file in stored.version.manifest.files() {
            let path = stored.version.path(file);
            let (whole, out) = (fs::read(&path).unwrap(), fs::File::options().write(true).open(&path).unwrap());
            let flipped = (0..whole.len()).map(|at| {
                let mut bytes = whole.clone();
                bytes[at] ^= 1 << (at % 8);
                bytes
            });
            let cut = (0..whole.len()).step_by(61).map(|length| whole[..length].to_vec());
            for damaged in flipped.chain(cut).chain([[&whole[..], &[0]].concat(), vec![0; whole.len()]]) {
                out.write_all_at(&damaged, 0).and(out.set_len(damaged.len() as u64)).unwrap();
                assert_eq!(read_all(&stored).map_err(|error| error.state()), Err(SqlState::DAMAGED));
            }
            fs::write(&path, whole).unwrap();
            assert_eq!(read_all(&stored), Ok(()));
        }
    }
}

#[test]
fn a_sound_file_in_the_place_of_another_is_damage() {
    let (stored, other) = (small(), Stored::new((1..7).map(|n| (Some(n.to_string()), n)).collect(), 3));
    let mut content = fs::read(other.version.path(&other.partition().data)).unwrap();
    // Checksums in the footer differ in length, and the length alone must not be what tells.
    let length = stored.partition().data.bytes as usize;
    content.splice(8..8 + content.len().saturating_sub(length), vec![0; length.saturating_sub(content.len())]);
    fs::write(stored.version.path(&stored.partition().data), content).unwrap();
    assert!(read_all(&stored).unwrap_err().message().contains("its footer has the wrong checksum"));
}

#[test]
fn a_missing_file_is_named_with_its_table_until_it_is_back() {
    let stored = small();
    let (table, path) = (stored.table(), stored.version.path(&stored.partition().data));
    fs::rename(&path, path.with_extension("away")).unwrap();
    let error = table.batch(0, 0).unwrap_err();
    assert_eq!(error.state(), SqlState::DAMAGED);
    assert!(error.message().starts_with(&format!("partition 0 of s.t: {}", path.display())), "{error}");
    fs::rename(path.with_extension("away"), &path).unwrap();
    assert_eq!(table.batch(0, 0), Ok(&stored.batches[0]));
}
