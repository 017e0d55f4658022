//! The event loop, and the threads that forward keys and signals to it.

use std::io::{self, IsTerminal};
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{Receiver, Sender, channel};
use std::time::Duration;

use crossterm::event::{self, Event};
use signal_hook::consts::{SIGCONT, SIGHUP, SIGINT, SIGQUIT, SIGSTOP, SIGTERM, SIGTSTP};
use signal_hook::iterator::Signals;

use super::app::App;
use super::model::{Command, Effect, Model, Settings};
use super::navigation::Breakpoint;
use super::terminal::{self, Screen};
use crate::compile::{Error, Request, WhatIf};
use crate::config::Config;
use crate::llvm::kill_children;
use crate::parallel::get_core_count;
use crate::session::{Session, TaskQueue};

/// How often the screen is redrawn while a task is pending.
const PROGRESS_INTERVAL: Duration = Duration::from_millis(100);

pub struct Launch {
    /// Its source is meaningless if `pick_example`.
    pub request: Request,
    pub pick_example: bool,
    pub function: Option<String>,
    pub what_if: WhatIf,
    pub breakpoints: Vec<Breakpoint>,
    /// Opens the comparison with this, as `Request::against` takes it.
    pub against: Option<String>,
    pub config: Config,
    pub config_path: Option<PathBuf>,
    pub theme: Option<String>,
    pub watch: bool,
}

enum Message {
    /// The reader blocks until the sender is dropped, so that it never takes an editor's keys.
    Input(io::Result<Vec<Event>>, Sender<()>),
    TaskEnded,
    Saved(Vec<PathBuf>),
    Signal(i32),
}

enum Exit {
    Quit,
    Signal(i32),
}

/// Runs the UI. Returns the error of a file that never loaded, with the terminal restored.
pub fn run(launch: Launch) -> anyhow::Result<()> {
    let (sender, messages): (Sender<Message>, Receiver<Message>) = channel();
    let app: App = App::new(create_model(launch, &sender)?);
    if !io::stdout().is_terminal() {
        let message: &str =
            "the UI needs a terminal; for text, see the commands in `gfxstep --help`";
        return Err(Error::usage(message).into());
    }
    let is_editing: Arc<AtomicBool> = Arc::default();
    forward_signals(sender.clone(), Arc::clone(&is_editing))?;
    let screen: Screen = Screen::open(app.model.settings.config.mouse)?;
    forward_input(sender.clone());
    std::thread::spawn(move || {
        terminal::wait_for_hang_up();
        drop(sender.send(Message::Signal(SIGHUP)));
    });
    let exit: anyhow::Result<Exit> = EventLoop { app, screen, is_editing }.run(&messages);
    kill_children();
    if let Exit::Signal(signal) = exit? {
        signal_hook::low_level::emulate_default_handler(signal)?;
    }
    Ok(())
}

fn create_model(launch: Launch, sender: &Sender<Message>) -> anyhow::Result<Model> {
    let [task_sender, save_sender]: [Sender<Message>; 2] = [sender.clone(), sender.clone()];
    let tasks: TaskQueue =
        TaskQueue::new(get_core_count(), move || drop(task_sender.send(Message::TaskEnded)));
    let mut session: Session = Session::new(launch.request, !launch.pick_example, &tasks);
    if launch.watch {
        session.set_save_handler(move |paths| drop(save_sender.send(Message::Saved(paths))));
    }
    let settings: Settings = Settings::new(launch.config, launch.config_path, launch.theme)?;
    let mut model: Model = Model::new(settings, session, tasks);
    model.what_ifs.current = launch.what_if;
    model.breakpoints.all =
        launch.breakpoints.into_iter().map(|breakpoint| (breakpoint, true)).collect();
    model.seeks_failing_check = launch.function.is_none() && model.may_choose_initial_step();
    model.function = launch.function.unwrap_or_default();
    model.update_watcher();
    if model.session.has_input {
        model.commands.extend(launch.against.map(Command::Compare));
        model.start_load();
    }
    Ok(model)
}

struct EventLoop {
    app: App,
    screen: Screen,
    is_editing: Arc<AtomicBool>,
}

impl EventLoop {
    fn run(mut self, messages: &Receiver<Message>) -> anyhow::Result<Exit> {
        loop {
            self.app.update();
            self.screen.set_mouse(self.app.model.settings.config.mouse)?;
            if let Some(exit) = self.apply_effect()? {
                return Ok(exit);
            }
            self.screen.draw(|frame| self.app.render(frame))?;
            self.app.model.tasks.dispatch();
            let timeout: Duration =
                if self.app.model.is_busy() { PROGRESS_INTERVAL } else { Duration::MAX };
            for message in messages.recv_timeout(timeout).into_iter().chain(messages.try_iter()) {
                if let Some(exit) = self.handle_message(message)? {
                    return Ok(exit);
                }
            }
        }
    }

    fn handle_message(&mut self, message: Message) -> anyhow::Result<Option<Exit>> {
        match message {
            Message::Input(events, _blocks_reader) => {
                for event in events? {
                    self.app.handle_event(&event);
                    if let Some(exit) = self.apply_effect()? {
                        return Ok(Some(exit));
                    }
                }
            }
            Message::TaskEnded => {}
            Message::Saved(paths) => self.app.model.emit(Command::FilesSaved(paths)),
            Message::Signal(SIGCONT) => self.screen.enter()?,
            Message::Signal(SIGTSTP) => self.screen.suspend()?,
            Message::Signal(signal) => return Ok(Some(Exit::Signal(signal))),
        }
        Ok(None)
    }

    fn apply_effect(&mut self) -> anyhow::Result<Option<Exit>> {
        let model: &mut Model = &mut self.app.model;
        match model.effect.take() {
            None => {}
            Some(Effect::Quit) => return Ok(Some(Exit::Quit)),
            Some(Effect::Fail(error)) => return Err(error.into()),
            Some(Effect::Suspend) if terminal::has_job_control() => self.screen.suspend_job()?,
            Some(Effect::Suspend) => model.show_notice("there is no shell to suspend to"),
            Some(Effect::Copy(text)) => terminal::copy_to_clipboard(&text)?,
            Some(Effect::Edit { path, line }) => {
                self.is_editing.store(true, Ordering::SeqCst);
                model.notice = self.screen.edit_file(&path, line)?.err();
                self.is_editing.store(false, Ordering::SeqCst);
                model.emit(Command::EditorClosed);
            }
        }
        Ok(None)
    }
}

fn forward_input(sender: Sender<Message>) {
    // All pending events go as one batch, so a held key costs one frame.
    let read_batch = || -> io::Result<Vec<Event>> {
        let mut events: Vec<Event> = vec![event::read()?];
        while event::poll(Duration::ZERO)? {
            events.push(event::read()?);
        }
        Ok(events)
    };
    std::thread::spawn(move || {
        loop {
            let (guard, released): (Sender<()>, Receiver<()>) = channel();
            if sender.send(Message::Input(read_batch(), guard)).is_err() {
                return;
            }
            let _ = released.recv();
        }
    });
}

fn forward_signals(sender: Sender<Message>, is_editing: Arc<AtomicBool>) -> io::Result<()> {
    let mut signals: Signals = Signals::new([SIGTERM, SIGHUP, SIGINT, SIGQUIT, SIGCONT, SIGTSTP])?;
    std::thread::spawn(move || {
        for signal in &mut signals {
            match (signal, is_editing.load(Ordering::SeqCst)) {
                (SIGINT | SIGQUIT, true) => {}
                // The editor restores the terminal, and the shell waits for both processes to stop.
                (SIGTSTP, true) => drop(signal_hook::low_level::raise(SIGSTOP)),
                _ => drop(sender.send(Message::Signal(signal))),
            }
        }
    });
    Ok(())
}
