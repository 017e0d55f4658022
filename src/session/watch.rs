//! Detecting that files were saved, whether in place, by rename, or by recreating their directory.

use std::path::{Path, PathBuf};
use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};

use indexmap::IndexSet;
use notify::event::ModifyKind;
use notify::{Config, Event, EventKind, EventKindMask, RecursiveMode, Watcher as _};
use parking_lot::Mutex;

use crate::compile::Error;

/// A save is several events. It ends when none has arrived for this long.
const DEBOUNCE_INTERVAL: Duration = Duration::from_millis(15);
/// After a deletion, how long an editor may take to write the file again.
const RECREATION_TIMEOUT: Duration = Duration::from_millis(250);

/// Every directory entry that resolving a path visits: directories, symlinks and the file itself.
/// It ends at the first that does not exist.
type PathEntries = IndexSet<PathBuf>;

/// Watches until it is dropped.
pub struct Watcher {
    events: mpsc::Sender<Option<Event>>,
    /// The paths whose saves cannot currently be detected.
    unwatched: Arc<Mutex<Vec<PathBuf>>>,
}

impl Watcher {
    /// `on_change` gets those of `paths` that changed, on a thread of the watcher's.
    pub fn new(
        paths: &[PathBuf],
        on_change: impl Fn(Vec<PathBuf>) + Send + 'static,
    ) -> Result<Self, Error> {
        let (sender, events) = mpsc::channel();
        let event_sender = sender.clone();
        let on_event = move |event: notify::Result<Event>| {
            if let Ok(event) = event {
                let _ = event_sender.send(Some(event));
            }
        };
        // Ignore reads: we read the input, and every program reads the library's directory.
        let config =
            Config::default().with_event_kinds(EventKindMask::CORE | EventKindMask::ACCESS_CLOSE);
        let mut notifier = notify::RecommendedWatcher::new(on_event, config)
            .map_err(|error| Error::Unavailable(format!("cannot watch files: {error}")))?;
        let watcher = Self { events: sender, unwatched: Arc::default() };
        let (paths, unwatched) = (paths.to_vec(), Arc::clone(&watcher.unwatched));
        let mut entry_sets = watch_directories(&mut notifier, &paths, &unwatched);
        std::thread::spawn(move || {
            while let Some(changed) = wait_for_save(&events, &paths, &entry_sets) {
                // A symlink or a directory on the path may have been replaced.
                entry_sets = watch_directories(&mut notifier, &paths, &unwatched);
                on_change(changed);
            }
        });
        Ok(watcher)
    }

    /// False if the system refuses to watch the directory of `path`.
    pub fn is_watching(&self, path: &Path) -> bool {
        !self.unwatched.lock().iter().any(|unwatched| unwatched == path)
    }
}

impl Drop for Watcher {
    fn drop(&mut self) {
        let _ = self.events.send(None);
    }
}

/// Waits for a save to start and end. `None` once the watcher is dropped.
fn wait_for_save(
    events: &mpsc::Receiver<Option<Event>>,
    paths: &[PathBuf],
    entry_sets: &[PathEntries],
) -> Option<Vec<PathBuf>> {
    let mut changed: Vec<PathBuf> = Vec::new();
    let mut last_event = Instant::now();
    loop {
        let event = if changed.is_empty() {
            events.recv().ok()??
        } else {
            let timeout = if changed.iter().all(|path| path.exists()) {
                DEBOUNCE_INTERVAL
            } else {
                RECREATION_TIMEOUT
            };
            match events.recv_timeout(timeout.saturating_sub(last_event.elapsed())) {
                Ok(event) => event?,
                Err(_) => return Some(changed),
            }
        };
        let is_only_metadata = matches!(event.kind, EventKind::Modify(ModifyKind::Metadata(_)));
        for (path, entries) in paths.iter().zip(entry_sets) {
            let is_relevant =
                |entry: &PathBuf| entries.contains(entry) && !(is_only_metadata && entry.is_dir());
            if event.need_rescan() || event.paths.iter().any(is_relevant) {
                last_event = Instant::now();
                changed.extend((!changed.contains(path)).then(|| path.clone()));
            }
        }
    }
}

/// Watches every directory on the way to each path, since any of them may be replaced.
fn watch_directories(
    notifier: &mut notify::RecommendedWatcher,
    paths: &[PathBuf],
    unwatched: &Mutex<Vec<PathBuf>>,
) -> Vec<PathEntries> {
    let (mut entry_sets, mut rejected) = (Vec::new(), Vec::new());
    // A directory created before its parent is watched sends no event, so repeat until stable.
    loop {
        let found: Vec<PathEntries> = paths.iter().map(|path| list_path_entries(path)).collect();
        if found == entry_sets {
            break;
        }
        entry_sets = found;
        let directories: IndexSet<_> =
            entry_sets.iter().flatten().filter_map(|entry| entry.parent()).collect();
        rejected = directories.into_iter().map(Path::to_owned).collect();
        rejected
            .retain(|directory| notifier.watch(directory, RecursiveMode::NonRecursive).is_err());
    }
    // Saves are still detected if only an ancestor directory is rejected.
    let is_unwatched = |entry: &PathBuf| {
        !entry.is_dir() && rejected.iter().any(|directory| entry.parent() == Some(directory))
    };
    let failed_paths =
        paths.iter().zip(&entry_sets).filter(|(_, entries)| entries.iter().any(is_unwatched));
    *unwatched.lock() = failed_paths.map(|(path, _)| path.clone()).collect();
    entry_sets
}

fn list_path_entries(path: &Path) -> PathEntries {
    let resolve_parent =
        |path: &Path| Some(path.parent()?.canonicalize().ok()?.join(path.file_name()?));
    let (mut entries, mut pending) =
        (PathEntries::new(), Vec::from_iter(std::path::absolute(path)));
    while let Some(path) = pending.pop() {
        for entry in path.ancestors().filter_map(resolve_parent) {
            let target = entry.read_link().ok().map(|target| entry.with_file_name(target));
            if entries.insert(entry) {
                pending.extend(target);
            }
        }
    }
    entries
}
