//! Messages on standard error. `CARMINE_LOG` sets the level, and the default is `warn`.

use std::io::{self, Write};
use std::sync::Once;
use std::{env, fmt};

use tracing::field::Field;
use tracing::level_filters::LevelFilter;
use tracing::span::{Attributes, Id, Record};
use tracing::{Event, Metadata, Subscriber};

/// Writes the events up to a level. The usual subscriber keeps a buffer for each thread, and panics
/// when an exit handler logs after that has gone.
struct Log(LevelFilter);

impl Subscriber for Log {
    fn enabled(&self, metadata: &Metadata) -> bool {
        *metadata.level() <= self.0
    }

    fn max_level_hint(&self) -> Option<LevelFilter> {
        Some(self.0)
    }

    fn event(&self, event: &Event) {
        // It says who is speaking, since the program's own output is on the same stream.
        event.record(&mut |_: &Field, message: &dyn fmt::Debug| {
            _ = io::stderr().write_all(format!("carmine: {message:?}\n").as_bytes());
        });
    }

    fn new_span(&self, _: &Attributes) -> Id {
        Id::from_u64(1)
    }

    fn record(&self, _: &Id, _: &Record) {}
    fn record_follows_from(&self, _: &Id, _: &Id) {}
    fn enter(&self, _: &Id) {}
    fn exit(&self, _: &Id) {}
}

/// Starts the log, the first time that it is called.
#[inline]
pub fn start() {
    static STARTED: Once = Once::new();
    STARTED.call_once(|| {
        let setting = env::var("CARMINE_LOG").ok().filter(|setting| !setting.is_empty());
        let level = setting.map_or(Ok(LevelFilter::WARN), |setting| setting.parse());
        let log = Log(level.clone().unwrap_or(LevelFilter::WARN));
        // Each library has its own copy of `tracing`, so this is the only one.
        let _ = tracing::subscriber::set_global_default(log);
        if level.is_err() {
            tracing::warn!("CARMINE_LOG must be off, error, warn, info, debug or trace");
        }
    });
}
