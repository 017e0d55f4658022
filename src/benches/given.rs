//! A module as a benchmark's command line names it.

/// `FILE`, or `FILE@GPU` for one that does not name its GPU.
pub fn file_and_gpu(given: &str) -> (&str, Option<&str>) {
    given.split_once('@').map_or((given, None), |(file, gpu)| (file, Some(gpu)))
}
