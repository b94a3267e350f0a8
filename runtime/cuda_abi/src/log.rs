//! Messages on standard error. `CARMINE_LOG` sets the level, and the default is `warn`.

use std::sync::Once;
use std::{env, fmt, io};

use tracing::level_filters::LevelFilter;
use tracing::{Event, Subscriber};
use tracing_subscriber::fmt::format::Writer;
use tracing_subscriber::fmt::{FmtContext, FormatEvent, FormatFields};
use tracing_subscriber::registry::LookupSpan;

/// Says who is speaking, since the program's own output is on the same stream.
struct Prefixed;

impl<S, F> FormatEvent<S, F> for Prefixed
where
    S: Subscriber + for<'a> LookupSpan<'a>,
    F: for<'a> FormatFields<'a> + 'static,
{
    fn format_event(
        &self,
        context: &FmtContext<S, F>,
        mut line: Writer,
        event: &Event,
    ) -> fmt::Result {
        write!(line, "carmine: ")?;
        context.format_fields(line.by_ref(), event)?;
        writeln!(line)
    }
}

/// Starts the log, the first time that it is called.
#[inline]
pub fn start() {
    static STARTED: Once = Once::new();
    STARTED.call_once(|| {
        let setting = env::var("CARMINE_LOG").ok().filter(|setting| !setting.is_empty());
        let level = setting.map_or(Ok(LevelFilter::WARN), |setting| setting.parse());
        let log = tracing_subscriber::fmt()
            .with_max_level(level.clone().unwrap_or(LevelFilter::WARN))
            .with_writer(io::stderr)
            .event_format(Prefixed);
        // Each library has its own copy of `tracing`, so this is the only one.
        let _ = tracing::subscriber::set_global_default(log.finish());
        if level.is_err() {
            tracing::warn!("CARMINE_LOG must be off, error, warn, info, debug or trace");
        }
    });
}
