//! A node's figures: as they are now, and as they lately were.

mod history;
mod prometheus;

pub(crate) use self::history::History;
pub(crate) use self::prometheus::exposition;

/// The kernel's figures about the process, which only Linux gives.
struct Process(String);

impl Process {
    fn now() -> Process {
        Process(std::fs::read_to_string("/proc/self/status").unwrap_or_default())
    }

    fn figure(&self, name: &str) -> Option<u64> {
        self.0.lines().find_map(|line| line.strip_prefix(name)?.split_whitespace().next()?.parse().ok())
    }

    fn bytes(&self, name: &str) -> Option<u64> {
        self.figure(name).map(|kilobytes| kilobytes << 10)
    }
}
