//! The `keyway` program.

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

#[allow(unsafe_code)]
// SAFETY: this is mimalloc's own signature, and any thread may call it at any time.
unsafe extern "C" {
    safe fn mi_collect(force: bool);
}

/// The allocator gives freed memory back only when it is next at work, which in an idle node is never.
fn give_memory_back() {
    // It passes over a thread that has allocated nothing.
    drop(std::hint::black_box(Box::new(0)));
    loop {
        std::thread::sleep(std::time::Duration::from_secs(1));
        mi_collect(false);
    }
}

fn main() -> std::process::ExitCode {
    _ = std::thread::Builder::new().name("keyway-memory".into()).spawn(give_memory_back);
    keyway_node::cli::main()
}
