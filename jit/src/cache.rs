//! The disk cache: one file for each key, `v1/ab/abcd…`, holding a checksum and then the data.
//!
//! There is no index and no lock. A file appears by a rename, so processes share a cache safely,
//! and caches merge by copying. A file that fails its checksum is a miss. Files used least
//! recently go first when the cache outgrows its limit.

use std::fs::{self, File, Permissions};
use std::io::{self, Read, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use crate::{Error, settings};

const FORMAT: &str = "v1";
const DEFAULT_LIMIT_MIB: u64 = 4096;
/// The size is checked about this many times while the cache's limit is written.
const CHECKS_PER_LIMIT: u64 = 128;

/// What an entry is stored under.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Key(blake3::Hash);

impl Key {
    /// The key for everything that an entry depends on. Where one part ends counts too.
    pub fn of<'a>(parts: impl IntoIterator<Item = &'a [u8]>) -> Self {
        let mut hasher = blake3::Hasher::new();
        for part in parts {
            hasher.update(&(part.len() as u64).to_le_bytes()).update(part);
        }
        Self(hasher.finalize())
    }

    /// Keyed, so that a sound file under the wrong name fails too.
    fn checksum(self, data: &[u8]) -> blake3::Hash {
        blake3::keyed_hash(self.0.as_bytes(), data)
    }
}

/// How much a cache holds.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Usage {
    /// The number of files.
    pub entries: u64,
    /// Their total size.
    pub bytes: u64,
}

struct Entry {
    used: SystemTime,
    size: u64,
    path: PathBuf,
}

/// A folder of compiled kernels.
#[derive(Debug, Clone)]
pub struct Cache {
    folder: PathBuf,
    limit: u64,
}

impl Cache {
    /// The cache in `folder`, kept under `limit` bytes. The folder is made on the first write.
    pub fn new(folder: PathBuf, limit: u64) -> Self {
        Self { folder, limit }
    }

    /// The cache in `CARMINE_CACHE_DIR`, else in the user's cache folder, with a limit of
    /// `CARMINE_CACHE_SIZE` MiB. There is none if that size is 0 or the user has no home.
    pub fn from_settings() -> Result<Option<Self>, Error> {
        let mebibytes = settings::number("CARMINE_CACHE_SIZE", "a number of MiB")?;
        let limit = mebibytes.unwrap_or(DEFAULT_LIMIT_MIB).saturating_mul(1 << 20);
        let folder = settings::path("CARMINE_CACHE_DIR")
            .or_else(|| Some(settings::path("XDG_CACHE_HOME")?.join("carmine")))
            .or_else(|| Some(settings::path("HOME")?.join(".cache/carmine")))
            // The program may change its directory later.
            .and_then(|folder| std::path::absolute(folder).ok());
        Ok(folder.filter(|_| limit > 0).map(|folder| Self::new(folder, limit)))
    }

    /// Where it is.
    pub fn folder(&self) -> &Path {
        &self.folder
    }

    /// The most bytes that it keeps.
    pub fn limit(&self) -> u64 {
        self.limit
    }

    fn place(&self, key: Key) -> (PathBuf, PathBuf) {
        let name = key.0.to_hex();
        let shard = self.folder.join(FORMAT).join(&name[..2]);
        (shard.join(&name[..]), shard)
    }

    /// The data under `key`, if it is there and sound.
    pub(crate) fn get(&self, key: Key) -> Option<Vec<u8>> {
        let mut file = File::open(self.place(key).0).ok()?;
        let (mut checksum, mut data) = ([0; blake3::OUT_LEN], Vec::new());
        file.read_exact(&mut checksum).and_then(|()| file.read_to_end(&mut data)).ok()?;
        // Marks it as used. A read-only cache refuses, and evicts nothing anyway.
        let _ = file.set_modified(SystemTime::now());
        (key.checksum(&data) == checksum).then_some(data)
    }

    /// Stores `data` under `key`, whole or not at all.
    pub(crate) fn put(&self, key: Key, data: &[u8]) -> io::Result<()> {
        let (path, shard) = self.place(key);
        fs::create_dir_all(&shard)?;
        let mut file = tempfile::Builder::new()
            .permissions(Permissions::from_mode(0o666))
            .tempfile_in(shard)?;
        let checksum = key.checksum(data);
        file.write_all(checksum.as_bytes())?;
        file.write_all(data)?;
        file.persist(path)?;
        // Listing the cache is slow, so do it with a chance in proportion to the bytes added.
        let dice = checksum.as_bytes()[..8].iter().fold(0, |sum, &byte| sum << 8 | u64::from(byte));
        if dice % (self.limit / CHECKS_PER_LIMIT + 1) <= data.len() as u64 {
            self.evict()?;
        }
        Ok(())
    }

    /// Makes room, with a margin for what is written until the next check. The temporary files
    /// of writers that were killed age and go like any other.
    fn evict(&self) -> io::Result<()> {
        let mut entries = self.entries()?;
        entries.sort_unstable_by_key(|entry| std::cmp::Reverse(entry.used));
        let mut kept = 0;
        for entry in entries {
            kept += entry.size;
            if kept > self.limit - self.limit / 8 {
                absent_is_fine(fs::remove_file(entry.path))?;
            }
        }
        Ok(())
    }

    fn entries(&self) -> io::Result<Vec<Entry>> {
        let shards = absent_is_fine(fs::read_dir(self.folder.join(FORMAT)))?;
        // Other processes remove files at any time, so skip what has gone.
        let files = shards.into_iter().flatten().flatten().flat_map(|s| fs::read_dir(s.path()));
        let entry = |file: fs::DirEntry| {
            let about = file.metadata().ok()?;
            Some(Entry { used: about.modified().ok()?, size: about.len(), path: file.path() })
        };
        Ok(files.flatten().flatten().filter_map(entry).collect())
    }

    /// Counts what it holds.
    pub fn usage(&self) -> io::Result<Usage> {
        let entries = self.entries()?;
        Ok(Usage { entries: entries.len() as u64, bytes: entries.iter().map(|e| e.size).sum() })
    }

    /// Removes every entry, and nothing else that is in the folder. Returns what it removed.
    pub fn clear(&self) -> io::Result<Usage> {
        let usage = self.usage()?;
        absent_is_fine(fs::remove_dir_all(self.folder.join(FORMAT)))?;
        Ok(usage)
    }
}

fn absent_is_fine<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        other => other.map(Some),
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    fn key(number: u8) -> Key {
        Key::of([&[number][..]])
    }

    #[test]
    fn keys_tell_where_parts_end() {
        assert_ne!(Key::of([&b"ab"[..], b"c"]), Key::of([&b"a"[..], b"bc"]));
    }

    #[test]
    fn a_damaged_or_misplaced_entry_is_a_miss_until_rewritten() {
        let folder = tempfile::tempdir().unwrap();
        let cache = Cache::new(folder.path().into(), 1 << 20);
        cache.put(key(2), b"other").unwrap();
        cache.put(key(1), b"code").unwrap();
        let path = cache.place(key(1)).0;
        let sound = fs::read(&path).unwrap();
        let other = fs::read(cache.place(key(2)).0).unwrap();
        for damaged in [&[], &sound[..sound.len() - 1], &[&sound[..], b"x"].concat(), &other] {
            fs::write(&path, damaged).unwrap();
            assert_eq!(cache.get(key(1)), None);
            cache.put(key(1), b"code").unwrap();
            assert_eq!(cache.get(key(1)).unwrap(), b"code");
        }
    }

    #[test]
    fn the_least_recently_used_go_first() {
        let folder = tempfile::tempdir().unwrap();
        let cache = Cache::new(folder.path().into(), 10_000);
        for number in 0..30 {
            cache.put(key(number), &[number; 1000]).unwrap();
            let time = SystemTime::UNIX_EPOCH + Duration::from_secs(number.into());
            File::open(cache.place(key(number)).0).unwrap().set_modified(time).unwrap();
            assert!(cache.get(key(0)).is_some());
            assert!(cache.usage().unwrap().bytes <= 10_000);
        }
        assert!(cache.get(key(1)).is_none() && cache.get(key(28)).is_some());
    }

    #[test]
    fn clearing_leaves_other_files() {
        let folder = tempfile::tempdir().unwrap();
        let cache = Cache::new(folder.path().into(), 1 << 20);
        fs::write(folder.path().join("notes"), "mine").unwrap();
        cache.put(key(1), b"code").unwrap();
        assert_eq!(cache.clear().unwrap(), Usage { entries: 1, bytes: 36 });
        assert_eq!(cache.clear().unwrap(), Usage::default());
        assert!(folder.path().join("notes").exists());
    }
}
