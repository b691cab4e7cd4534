//! The node's log: as text on standard error, and as JSON in a file. Its warnings are also kept for `listwarnings`,
//! whatever its level.

use std::fmt::{Debug, Write};

use keyway_catalog::definition::LogLevel;
use keyway_engine::{LogFile, LogOptions};
use serde_json::{Map, Value};
use tracing::field::{Field, Visit};
use tracing::level_filters::LevelFilter;
use tracing::{Event, Subscriber};
use tracing_subscriber::field::MakeExt;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::fmt::format::{Writer, debug_fn};
use tracing_subscriber::layer::{Context, SubscriberExt};
use tracing_subscriber::util::SubscriberInitExt;
use tracing_subscriber::{Layer, fmt, reload};

/// Gives the function that sets the level.
pub fn start(files: &LogOptions) -> impl Fn(LogLevel) + Send + 'static {
    let (filter, handle) = reload::Layer::new(targets(LogLevel::default()));
    let fields = debug_fn(on_one_line).delimited(" ");
    let printed = fmt::layer().fmt_fields(fields).with_writer(std::io::stderr).with_target(false);
    let logs = printed.and_then(Json(LogFile::new(files, "node.log"))).with_filter(filter);
    tracing_subscriber::registry().with(logs).with(Warnings.with_filter(LevelFilter::WARN)).init();
    std::panic::set_hook(Box::new(|panic| {
        let backtrace = std::backtrace::Backtrace::capture();
        let is_captured = backtrace.status() == std::backtrace::BacktraceStatus::Captured;
        tracing::error!(backtrace = is_captured.then(|| backtrace.to_string()), "{panic}");
    }));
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

/// A message may quote a user's text, which must neither begin a line nor drive a terminal.
fn on_one_line(out: &mut Writer<'_>, field: &Field, value: &dyn Debug) -> std::fmt::Result {
    if field.name() != "message" {
        write!(out, "{field}=")?;
    }
    format!("{value:?}").chars().try_for_each(|c| match c {
        '"' | '\'' | '\\' => out.write_char(c),
        _ => write!(out, "{}", c.escape_debug()),
    })
}

struct Json(LogFile);

impl<S: Subscriber> Layer<S> for Json {
    fn on_event(&self, event: &Event<'_>, _: Context<'_, S>) {
        let mut fields = Fields(Map::new());
        fields.0.insert("level".into(), event.metadata().level().as_str().to_lowercase().into());
        fields.0.insert("target".into(), event.metadata().target().into());
        event.record(&mut fields);
        self.0.write(fields.0);
    }
}

struct Fields(Map<String, Value>);

impl Visit for Fields {
    fn record_u64(&mut self, field: &Field, value: u64) {
        self.0.insert(field.name().into(), value.into());
    }

    fn record_str(&mut self, field: &Field, value: &str) {
        self.0.insert(field.name().into(), value.into());
    }

    fn record_debug(&mut self, field: &Field, value: &dyn Debug) {
        self.record_str(field, &format!("{value:?}"));
    }
}

struct Warnings;

impl<S: Subscriber> Layer<S> for Warnings {
    fn on_event(&self, event: &Event<'_>, _: Context<'_, S>) {
        let mut message = String::new();
        event.record(&mut |_: &Field, value: &dyn Debug| _ = write!(message, "{value:?} "));
        keyway_engine::note_warning(message.trim_end());
    }
}
