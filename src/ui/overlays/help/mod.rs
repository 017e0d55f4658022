//! The help page: every action with its keys, and the meaning of each mark.

use crate::config::{Action, Theme};
use crate::ui::model::Model;
use crate::ui::text::{Lines, Styled};
use crate::ui::widgets::Page;

const COLUMN_WIDTH: usize = 62;
const MARKS: [(&str, &str); 19] = [
    ("▸ ▹", "The step's main subject, and its others"),
    ("+ -", "Added or removed by this step or pass"),
    ("↑ ↓ ·", "Moved up or down; the place that it left"),
    ("↕", "How many lines a pass moved"),
    ("↳", "MIR selected for the IR above it"),
    ("…", "The line goes on; select it to read it all"),
    ("▌", "Linked to the line in the other pane"),
    ("◆", "A pass with a stepper"),
    ("✓ ✗ ?", "Run after this pass: right, wrong, unchecked"),
    ("? ✗ ±", "A decision, a refusal, an edit"),
    ("≠", "Went the other way without the what-if"),
    ("!", "A fault, a known bug, or LLVM's messages"),
    ("●", "A breakpoint"),
    ("∅", "An empty collection"),
    ("68^", "Registers in use, here at their peak"),
    ("≤", "An upper bound, from before the coalescer"),
    ("↑38v", "A pass that raises the peak of VGPRs"),
    ("╭ ┊ ╰", "A loop, and code amid it that is not in it"),
    ("┃", "Where the selected register holds its value"),
];

pub fn create_page() -> Page {
    Page::new(Action::Help, "Help", format_help)
}

fn format_help(model: &Model, width: u16) -> Lines {
    let theme: &Theme = &model.settings.theme;
    let format_row = |keys: &str, description: &str| -> Styled {
        Styled::new(format!(" {keys}"), theme.key)
            .pad_to(15)
            .append(format!(" {description}"), theme.text)
    };
    let mut rows: Vec<Styled> = Vec::new();
    for (group, actions) in Action::GROUPS {
        rows.push(Styled::new(group, theme.title));
        for action in *actions {
            let keys: Vec<String> = model
                .settings
                .config
                .keys
                .iter_keys(*action)
                .take(2)
                .map(|key| key.to_string())
                .collect();
            rows.push(format_row(&keys.join(" "), action.get_description()));
        }
    }
    rows.push(Styled::new("Marks", theme.title));
    rows.extend(MARKS.map(|(mark, description)| format_row(mark, description)));
    let height: usize = rows.len().div_ceil((usize::from(width) / COLUMN_WIDTH).max(1));
    (0..height)
        .map(|first| {
            let cells = rows.iter().skip(first).step_by(height);
            cells
                .fold(Styled::default(), |line, cell| {
                    line.concat(&cell.clone().pad_to(COLUMN_WIDTH))
                })
                .to_line()
        })
        .collect()
}
