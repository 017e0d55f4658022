//! Writing a reproducer for the selected pass, and copying its command.

use std::path::{Path, PathBuf};

use crate::compile::Error;
use crate::config::Action;
use crate::query;
use crate::session::{Task, TaskQueue};
use crate::ui::component::Component;
use crate::ui::model::{Command, Model, QueryTask};

pub struct ReproducerWriter {
    /// Gives the command, and a notice that says where its input was written.
    task: QueryTask<(String, String)>,
    copies_command: bool,
}

impl ReproducerWriter {
    pub fn new(tasks: &TaskQueue) -> Self {
        Self { task: Task::new(tasks, "reproducer"), copies_command: false }
    }
}

impl Component for ReproducerWriter {
    fn update(&mut self, model: &mut Model) {
        match self.task.poll().as_ref().map(Result::as_deref) {
            Some(Ok((command, _))) if self.copies_command => {
                model.copy_to_clipboard(command.clone());
            }
            Some(Ok((_, notice))) => model.show_notice(notice),
            Some(Err(error)) => model.show_notice(error.to_string()),
            None => {}
        }
    }

    fn handle_command(&mut self, command: &Command, model: &mut Model) {
        // The command is useless without its input, so copying it also writes the file.
        if let Command::Perform(action @ (Action::WriteReproducer | Action::CopyCommand)) = command
            && let Some((target, pass)) = model.target.as_ref().zip(model.passes.selected.clone())
        {
            self.copies_command = *action == Action::CopyCommand;
            target.request_once(&mut self.task, move |compilation, function| {
                let reproducer = query::build_reproducer(compilation, function, &pass)?;
                let path: PathBuf = reproducer.write(Path::new(".")).map_err(|error| {
                    Error::Unavailable(format!("{}: {error}", reproducer.file_name))
                })?;
                let purpose: &str = if reproducer.gives_assembly {
                    "get the what-if's assembly"
                } else {
                    "replay it"
                };
                let notice: String =
                    format!("wrote {}; {purpose} with: {}", path.display(), reproducer.command);
                Ok((reproducer.command, notice))
            });
        }
    }
}
