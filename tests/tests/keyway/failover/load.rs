//! Keyed load from blocking and asynchronous clients, while nodes die, hang, restart and switch versions.

use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::time::Duration;

use keyway_tests::eventually;

use super::*;

const READERS: usize = 4;
/// Leaves the processor to the nodes.
const REST: Duration = Duration::from_millis(2);

#[derive(Default)]
struct Load {
    reads: [AtomicU64; READERS],
    /// Grows at the start and at the end of each, so it is odd during one.
    rollbacks: AtomicU64,
    stopped: AtomicBool,
}

/// One reader's view, in which only a rollback leads to an older version.
struct Reader<'a> {
    load: &'a Load,
    number: usize,
    version: i64,
    /// The count of rollbacks before the last read, and before this one.
    rollbacks: [u64; 2],
}

impl Load {
    /// Runs `faults` while two threads and two tasks that share a client read. The first failed read fails it.
    fn during(url: &str, faults: impl FnOnce(&Load)) {
        let load = &Load::default();
        let reader = |number| Reader { load, number, version: 0, rollbacks: [0; 2] };
        std::thread::scope(|scope| {
            for mut reader in [0, 1].map(reader) {
                scope.spawn(move || {
                    let client = Client::connect(url).unwrap();
                    while let Some(id) = reader.next_key() {
                        reader.saw(look_up(&client, id).unwrap().0);
                        std::thread::sleep(REST);
                    }
                });
            }
            let tasks = async move {
                let client = keyway::Client::connect(url).await.unwrap();
                futures::future::join_all([2, 3].map(|number| read_in_task(&client, reader(number)))).await
            };
            scope.spawn(|| tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap().block_on(tasks));
            let _stops_the_others = reader(0);
            load.goes_on();
            faults(load);
            load.goes_on();
        });
    }

    /// Waits until each reader has read every key once more.
    fn goes_on(&self) {
        for (reads, before) in self.reads.iter().zip(self.reads.each_ref().map(|reads| reads.load(SeqCst))) {
            eventually("a reader goes on", || self.stopped.load(SeqCst) || reads.load(SeqCst) > before + KEYS as u64);
        }
        assert!(!self.stopped.load(SeqCst), "a read has failed");
    }
}

async fn read_in_task(client: &keyway::Client, mut reader: Reader<'_>) {
    while let Some(id) = reader.next_key() {
        let mut rows = client.query(LOOKUP, &[id.into()]).await.unwrap();
        let value = rows.next_row().await.unwrap().unwrap().get::<i64>(0).unwrap();
        assert!(rows.next_row().await.unwrap().is_none());
        assert_eq!(value, id * 1000 + rows.summary().unwrap().version as i64);
        reader.saw(value % 1000);
        tokio::time::sleep(REST).await;
    }
}

impl Reader<'_> {
    fn next_key(&mut self) -> Option<i64> {
        self.rollbacks = [self.rollbacks[1], self.load.rollbacks.load(SeqCst)];
        (!self.load.stopped.load(SeqCst)).then(|| self.load.reads[self.number].load(SeqCst) as i64 % KEYS)
    }

    fn saw(&mut self, version: i64) {
        let rolled_back = self.rollbacks[0] % 2 == 1 || self.rollbacks[0] != self.load.rollbacks.load(SeqCst);
        assert!(version >= self.version || rolled_back, "version {version} followed {}", self.version);
        self.version = version;
        self.load.reads[self.number].fetch_add(1, SeqCst);
    }
}

impl Drop for Reader<'_> {
    fn drop(&mut self) {
        self.load.stopped.store(true, SeqCst);
    }
}

#[test]
fn no_read_fails_when_a_node_is_killed_or_hangs_or_all_restart_in_turn() {
    let mut cluster = shop(3);
    // The one given host is the first to go. With no timeout, only passing over a hung node ends the wait for it.
    let url = url(&cluster[0].address, "network_timeout=0");
    let idle = Client::connect(&url).unwrap();
    (0..KEYS).for_each(|id| _ = look_up(&idle, id).unwrap());
    Load::during(&url, |load| {
        cluster.kill(0);
        load.goes_on();
        cluster.restart(0);
        cluster.settle();

        cluster.pause(1);
        load.goes_on();
        cluster.resume(1);
        cluster.settle();

        for node in 0..3 {
            cluster[node].signal("TERM");
            assert!(cluster.node(node).wait().success());
            load.goes_on();
            cluster.restart(node);
            cluster.settle();
        }
    });
    cluster.kill(0);
    (0..KEYS).for_each(|id| _ = look_up(&idle, id).unwrap());

    cluster.kill(1);
    idle.ping().unwrap();
    cluster.kill(2);
    let failure = idle.ping().unwrap_err();
    assert!(failure.state().as_str() == "08006" && failure.message().contains(&cluster[1].address), "{failure}");
}

#[test]
fn no_read_fails_or_goes_back_through_twenty_deploys_and_rollbacks() {
    let cluster = shop(3);
    Load::during(&cluster.admin_url("shop"), |load| {
        for version in 2..22 {
            deploy(&cluster[version as usize % 3], version);
            if version % 2 == 1 {
                load.goes_on();
                load.rollbacks.fetch_add(1, SeqCst);
                let rollback = cluster[(version as usize + 1) % 3].administer(&["rollback", "shop"]);
                assert!(rollback.status.success(), "{}", String::from_utf8_lossy(&rollback.stderr));
                load.rollbacks.fetch_add(1, SeqCst);
            }
        }
    });
}
