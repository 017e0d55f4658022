//! `--watch`: runs a text command again after every save.

use std::io::IsTerminal;
use std::path::PathBuf;
use std::sync::{Arc, mpsc};

use anyhow::{Result, bail};
use crossterm::cursor::MoveTo;
use crossterm::terminal::{Clear, ClearType};
use parking_lot::Mutex;

use super::arguments::{Arguments, Command};
use super::context::Context;
use super::output::print_error;
use super::status::{Status, report_result};
use crate::cancel::CancellationToken;
use crate::compile::{Driver, Error, Request};
use crate::config::Config;
use crate::input::Source;
use crate::session::Watcher;

pub fn watch(
    arguments: &Arguments,
    execute: impl Fn(Driver, CancellationToken) -> Result<Status>,
) -> Result<Status> {
    let driver = Driver::default();
    let context = Context::new(arguments, driver.clone(), CancellationToken::default())?;
    if context.files.is_empty() || context.files.iter().any(|file| file.as_os_str() == "-") {
        bail!("--watch needs a file to watch");
    }
    let request: Request = context.build_request(None)?;
    let mut settings: Vec<PathBuf> = driver.list_toolchain_files(&request, &context.cancel)?;
    settings.extend(Config::find_path(arguments.options.config.as_deref()));

    let (sender, saves) = mpsc::channel();
    let running = Arc::new(Mutex::new(CancellationToken::default()));
    let list_paths = || -> Vec<PathBuf> {
        let sources = context.files.iter().cloned().map(Source::File);
        let requests = sources.map(|source| Request { source, ..request.clone() });
        requests
            .flat_map(|request| driver.list_input_files(&request))
            .chain(settings.clone())
            .collect()
    };
    let start_watcher = |paths: &[PathBuf]| {
        let (outdated, sender) = (Arc::clone(&running), sender.clone());
        Watcher::new(paths, move |_| {
            outdated.lock().cancel();
            let _ = sender.send(());
        })
    };
    let mut watched = list_paths();
    let mut watcher = start_watcher(&watched)?;
    loop {
        let cancel = CancellationToken::default();
        *running.lock() = cancel.clone();
        if std::io::stdout().is_terminal() {
            crossterm::execute!(std::io::stdout(), Clear(ClearType::All), MoveTo(0, 0))?;
        }
        driver.evict_failures();
        let result = execute(driver.clone(), cancel);
        // A source file may include other headers now.
        if watched != list_paths() {
            watched = list_paths();
            drop(std::mem::replace(&mut watcher, start_watcher(&watched)?));
        }
        match result {
            Err(error) if error.is::<std::io::Error>() => return Err(error),
            Err(error) if matches!(error.downcast_ref(), Some(Error::Cancelled)) => {}
            result => {
                report_result(result);
                let mut files = arguments.command.iter().flat_map(Command::get_files);
                if let Some(file) = files.find(|file| !watcher.is_watching(file)) {
                    bail!("{}: the system refuses to watch its folder", file.display());
                }
                print_error("watching for changes; Ctrl-C stops");
            }
        }
        saves.recv()?;
        saves.try_iter().for_each(drop);
    }
}
