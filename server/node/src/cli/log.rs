//! The node's log, on standard error. Its warnings are also kept for `listwarnings`, whatever its level.

use std::fmt::{Debug, Write};

use keyway_catalog::definition::LogLevel;
use tracing::field::Field;
use tracing::level_filters::LevelFilter;
use tracing::{Event, Subscriber};
use tracing_subscriber::filter::Targets;
use tracing_subscriber::layer::{Context, SubscriberExt};
use tracing_subscriber::util::SubscriberInitExt;
use tracing_subscriber::{Layer, fmt, reload};

/// Gives the function that sets the level.
pub fn start() -> impl Fn(LogLevel) + Send + 'static {
    let (filter, handle) = reload::Layer::new(targets(LogLevel::default()));
    let printed = fmt::layer().with_writer(std::io::stderr).with_target(false).with_filter(filter);
    tracing_subscriber::registry().with(printed).with(Warnings.with_filter(LevelFilter::WARN)).init();
    move |level| _ = handle.reload(targets(level))
}

/// Libraries' details stay out, as they may hold what is sent to a source.
fn targets(level: LogLevel) -> Targets {
    let own = match level {
        LogLevel::None => LevelFilter::OFF,
        LogLevel::Less => LevelFilter::INFO,
        LogLevel::More => LevelFilter::DEBUG,
        LogLevel::All => LevelFilter::TRACE,
    };
    Targets::new().with_default(own.min(LevelFilter::INFO)).with_target("keyway", own)
}

struct Warnings;

impl<S: Subscriber> Layer<S> for Warnings {
    fn on_event(&self, event: &Event<'_>, _: Context<'_, S>) {
        let mut message = String::new();
        event.record(&mut |_: &Field, value: &dyn Debug| _ = write!(message, "{value:?} "));
        keyway_engine::note_warning(message.trim_end());
    }
}
