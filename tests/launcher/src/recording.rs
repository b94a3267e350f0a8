//! Outputs recorded on an NVIDIA GPU.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};

use crate::Reply;

const FORMAT_VERSION: u32 = 1;

/// A request's reply, or the driver's error.
pub type Recorded = Result<Reply, String>;

/// What `cuda-launcher record` writes, as MessagePack after the format's version.
#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub struct Recording {
    /// The GPU's name.
    pub gpu: String,
    /// The driver's version.
    pub driver: String,
    /// By the name of each request's file, which ends in a hash of the request.
    pub replies: BTreeMap<String, Recorded>,
}

impl Recording {
    /// Writes the file.
    pub fn save(&self, path: &Path) -> Result<()> {
        let bytes = [rmp_serde::to_vec(&FORMAT_VERSION)?, rmp_serde::to_vec_named(self)?].concat();
        fs::write(path, bytes).with_context(|| path.display().to_string())
    }

    /// Reads the file.
    pub fn load(path: &Path) -> Result<Recording> {
        let bytes = fs::read(path).with_context(|| path.display().to_string())?;
        let mut rest = &bytes[..];
        let version: u32 = rmp_serde::from_read(&mut rest)?;
        ensure!(version == FORMAT_VERSION, "{} has format version {version}", path.display());
        Ok(rmp_serde::from_slice(rest)?)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_recording_reads_back_unless_its_format_is_newer() {
        let reply = Reply { outputs: vec![vec![1, 2].into()], printed: "3\n".into() };
        let replies = [("ran".into(), Ok(reply)), ("trapped".into(), Err("719".into()))].into();
        let recording = Recording { gpu: "a GPU".into(), driver: "a driver".into(), replies };
        let file = tempfile::NamedTempFile::new().unwrap();
        recording.save(file.path()).unwrap();
        assert_eq!(Recording::load(file.path()).unwrap(), recording);
        fs::write(&file, [2]).unwrap();
        assert!(
            Recording::load(file.path()).unwrap_err().to_string().ends_with("has format version 2")
        );
    }
}
