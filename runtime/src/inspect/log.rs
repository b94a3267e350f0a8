//! Tells the user of each new finding at once, and `carmine run` of everything.

use std::fs::{File, OpenOptions};
use std::io::{self, Write};
use std::path::Path;

use interpreter::Report;
use interpreter::session::Entry;
use parking_lot::Mutex;

pub struct Log {
    file: File,
    shown: Mutex<Vec<Report>>,
}

impl Log {
    pub fn open(path: &Path) -> io::Result<Self> {
        Ok(Self { file: OpenOptions::new().append(true).open(path)?, shown: Mutex::default() })
    }

    pub fn add(&self, entry: &Entry) {
        // One write for a line, since other processes append too.
        let line = serde_json::to_string(entry).unwrap_or_default() + "\n";
        if let Err(cause) = (&self.file).write_all(line.as_bytes()) {
            tracing::error!("cannot record a finding: {cause}");
        }
    }

    pub fn has_shown(&self, report: &Report) -> bool {
        self.shown.lock().iter().any(|shown| shown.is_repeated_by(report))
    }

    /// Reports are the point of the run, so `CARMINE_LOG` has no say in them.
    pub fn report(&self, report: Report) {
        if !self.has_shown(&report) {
            _ = io::stderr().write_all(format!("carmine: {report}\n").as_bytes());
            self.shown.lock().push(report.clone());
        }
        self.add(&Entry::Found(report));
    }
}
