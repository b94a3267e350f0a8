//! Outputs recorded on NVIDIA hardware, in `tests/ptx/recorded/`, and the requests to record.

use std::path::Path;
use std::sync::LazyLock;
use std::{env, fs};

use launcher::{Recorded, Recording, Request};

/// A recording of a kernel or input that has since changed has another name, and is not compared.
fn file_name(name: &str, request: &[u8]) -> String {
    format!("{name}-{}", &blake3::hash(request).to_hex()[..16])
}

/// Saves the request and gives true, if `cargo xtask record` is collecting requests.
pub fn export(name: &str, request: &Request) -> bool {
    let Some(folder) = env::var_os("CARMINE_TEST_EXPORT") else { return false };
    let bytes = rmp_serde::to_vec(request).unwrap();
    fs::write(Path::new(&folder).join(file_name(name, &bytes)), bytes).unwrap();
    true
}

/// What each recorded GPU gave for this request, after the GPU's name and driver.
pub fn replies(name: &str, request: &Request) -> Vec<(String, &'static Recorded)> {
    static RECORDINGS: LazyLock<Vec<Recording>> = LazyLock::new(|| {
        let files =
            fs::read_dir(install::checkout().join("tests/ptx/recorded")).into_iter().flatten();
        let all: Vec<_> =
            files.map(|file| Recording::load(&file.unwrap().path()).unwrap()).collect();
        test_support::announce(&format!("recordings from NVIDIA hardware: {}", all.len()));
        all
    });
    let key = file_name(name, &rmp_serde::to_vec(request).unwrap());
    let reply = |recording: &'static Recording| {
        let origin = format!("the recording from {} ({})", recording.gpu, recording.driver);
        Some((origin, recording.replies.get(&key)?))
    };
    RECORDINGS.iter().filter_map(reply).collect()
}
