//! Drawing the blocks and edges, with the stepper's region, order and labels.

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::style::Style;
use rustc_hash::FxHashMap;

use super::cfg::{Block, Graph};
use super::routing::{Cell, route_edges};
use crate::code::line::names;
use crate::config::Theme;
use crate::trace::{GraphRole, Mark};
use crate::ui::model::{Model, Replay};
use crate::ui::text::draw::{draw_rows, get_mark_style, style_if};
use crate::ui::text::{Lines, Styled};

/// A function with up to this many blocks is drawn whole, and scrolled.
const MIN_BLOCKS: usize = 16;
const MAX_SUCCESSORS: usize = 32;

type Positions<'a> = FxHashMap<&'a str, usize>;

/// Returns the pane's title.
pub fn draw_graph(graph: &Graph, area: Rect, buffer: &mut Buffer, model: &Model) -> String {
    let (theme, replay): (&Theme, Option<&Replay>) =
        (&model.settings.theme, model.get_stepping_replay());
    let height: usize = area.height.into();
    let current: usize = graph.find_block_at(model.listings.code.get_active_row());
    let visible: Vec<usize> = graph.find_neighbourhood(current, (height / 2).max(MIN_BLOCKS));
    let cells: Vec<Vec<Cell>> = route_edges(graph, &visible, usize::from(area.width) / 5);
    let [region, order]: [Positions; 2] = [GraphRole::Region, GraphRole::Order]
        .map(|role| replay.map_or_default(|replay| collect_positions(replay, role)));
    let labels =
        replay.and_then(|replay| replay.iter_items(GraphRole::Labels)).into_iter().flatten();
    let labels: FxHashMap<&str, &str> = labels.filter_map(|item| item.split_once(" ← ")).collect();

    let centre: usize = 2 * visible.binary_search(&current).unwrap_or(0);
    let top: usize =
        (centre + 1).saturating_sub(height / 2).min(cells.len().saturating_sub(height));
    let rows = cells.iter().enumerate().skip(top).map(|(row, cells)| {
        let (block, is_current): (&Block, bool) =
            (&graph.blocks[visible[row / 2]], visible[row / 2] == current);
        let is_node: bool = row % 2 == 0;
        let edges: Styled = format_cells(theme, &cells[..cells.len() - usize::from(is_node)]);
        let text: Styled = edges.clone().concat(&if is_node {
            format_node(theme, block, &region, &order, is_current)
                .append(
                    labels.get(&*block.name).map_or_default(|label| format!(" ← {label}")),
                    theme.divergent,
                )
                .append(if is_current { " ◂" } else { "" }, theme.key)
        } else {
            format_successors(theme, graph, block)
        });
        // Only the current block is wrapped, because wrapping interrupts the edges.
        let lines: Lines = if is_current {
            text.wrap(area.width, edges.width() + 2)
        } else {
            vec![text.to_line()]
        };
        lines
            .into_iter()
            .map(|line| line.style(style_if(is_current && is_node, theme.subject)))
            .collect()
    });
    draw_rows(rows, area, buffer);
    let count: String = match graph.blocks.len() {
        1 => "1 block".to_owned(),
        total if total == visible.len() => format!("{total} blocks"),
        total => format!("{} of {total} blocks", visible.len()),
    };
    let legend =
        [(" ■ region", region.len()), (" #order", order.len()), (" ← label", labels.len())];
    legend
        .into_iter()
        .filter(|(_, count)| *count > 0)
        .fold(count, |title, (entry, _)| title + entry)
}

/// Returns the blocks in the collection with `role`. In an order, the last item has position 1.
fn collect_positions(replay: &Replay, role: GraphRole) -> Positions<'_> {
    let positions = (1..=replay.get_order_length()).rev().chain(std::iter::repeat(0));
    let items = replay.iter_items(role).into_iter().flatten().zip(positions);
    items.filter_map(|(text, position)| Some((names(text).next()?, position))).collect()
}

fn get_edge_style(theme: &Theme, mark: Mark) -> Style {
    if mark == Mark::Kept { theme.faint } else { get_mark_style(theme, mark).1 }
}

fn format_cells(theme: &Theme, cells: &[Cell]) -> Styled {
    cells.iter().fold(Styled::plain(" "), |text, cell| {
        text.append(
            cell.to_glyph().to_string(),
            get_edge_style(theme, cell.mark.unwrap_or(Mark::Kept)),
        )
    })
}

fn format_node(
    theme: &Theme,
    block: &Block,
    region: &Positions,
    order: &Positions,
    is_current: bool,
) -> Styled {
    let (shape, style): (&str, Style) = if region.contains_key(&*block.name) {
        ("■", theme.accent)
    } else {
        ("□", style_if(!region.is_empty(), theme.faint))
    };
    let (sign, mark_style, _): (&str, Style, Style) = get_mark_style(theme, block.mark);
    Styled::new(shape, style)
        .append(
            format!(" {}{}", sign.trim(), block.name),
            style.patch(mark_style).patch(style_if(is_current, theme.title)),
        )
        .append(
            order.get(&*block.name).map_or_default(|position| format!(" #{position}")),
            theme.key,
        )
        .append(if block.is_new { " new" } else { "" }, theme.added)
}

/// Names every successor, so that an edge is visible even if its target is not.
fn format_successors(theme: &Theme, graph: &Graph, block: &Block) -> Styled {
    (block.edges.iter().take(MAX_SUCCESSORS))
        .fold(Styled::plain("  "), |text, &(target, mark)| {
            let sign: &str = get_mark_style(theme, mark).0.trim();
            text.append(
                format!(" {sign}→{}", graph.blocks[target].name),
                get_edge_style(theme, mark),
            )
        })
        .append(if block.edges.len() > MAX_SUCCESSORS { " …" } else { "" }, theme.faint)
}
