//! Edge routing: a column of blocks, with the edges in lanes to their left. Each block takes
//! two rows; edges arrive on the first and leave on the second.

use rustc_hash::FxHashMap;

use super::cfg::Graph;
use crate::trace::Mark;

/// Returns the cells of the edges between the blocks `shown`. The blocks are in the last column.
/// Edges to one block share a lane; those that find none of `max_lanes` free are left out.
pub fn route_edges(graph: &Graph, shown: &[usize], max_lanes: usize) -> Vec<Vec<Cell>> {
    let mut edges: Vec<Edge> = Vec::new();
    for (from, &block) in shown.iter().enumerate() {
        edges.extend(graph.blocks[block].edges.iter().filter_map(|&(to, mark)| {
            Some(Edge { start: 2 * from + 1, end: 2 * shown.binary_search(&to).ok()?, mark })
        }));
    }
    let (straight, mut routed): (Vec<_>, Vec<_>) =
        edges.into_iter().partition(|edge| edge.end == edge.start + 1);
    let lanes: FxHashMap<usize, usize> = assign_lanes(&mut routed, max_lanes);
    let trunk: usize = 2 * lanes.values().max().map_or(0, |outermost| outermost + 1);
    let mut cells: Vec<Vec<Cell>> = vec![vec![Cell::default(); trunk + 1]; 2 * shown.len()];
    for edge in routed {
        let Some(lane) = lanes.get(&edge.end) else { continue };
        let column: usize = trunk - 2 * (lane + 1);
        let (top, bottom) = (edge.start.min(edge.end), edge.start.max(edge.end));
        for row in top..bottom {
            cells[row][column].join(DOWN, edge.mark);
            cells[row + 1][column].join(UP, edge.mark);
        }
        for row in [edge.start, edge.end] {
            cells[row][column].join(RIGHT, edge.mark);
            cells[row][column + 1..trunk].iter_mut().for_each(|cell| cell.cross(edge.mark));
        }
        cells[edge.start][trunk].join(UP | LEFT, edge.mark);
        cells[edge.end][trunk - 1].is_arrow = true;
    }
    for edge in straight {
        cells[edge.start][trunk].join(UP | DOWN, edge.mark);
    }
    cells
}

/// An edge between two rows of the picture.
struct Edge {
    start: usize,
    end: usize,
    mark: Mark,
}

/// The lane for each row that edges end on. Short edges get the inner lanes, so few cross.
fn assign_lanes(edges: &mut [Edge], max_lanes: usize) -> FxHashMap<usize, usize> {
    edges.sort_by_key(|edge| edge.end);
    let get_span = |group: &[Edge]| {
        let (end, first, last) = (group[0].end, group[0].start, group[group.len() - 1].start);
        (end, first.min(end), last.max(end))
    };
    let mut spans: Vec<_> =
        edges.chunk_by(|left, right| left.end == right.end).map(get_span).collect();
    spans.sort_by_key(|(_, top, bottom)| bottom - top);
    let mut occupied: Vec<Vec<(usize, usize)>> = vec![Vec::new(); max_lanes];
    let allocate_lane = |(end, top, bottom)| {
        let is_free = |lane: &Vec<_>| lane.iter().all(|&(from, to)| to < top || bottom < from);
        let lane: usize = occupied.iter().position(is_free)?;
        occupied[lane].push((top, bottom));
        Some((end, lane))
    };
    spans.into_iter().filter_map(allocate_lane).collect()
}

const UP: u8 = 1;
const DOWN: u8 = 2;
const LEFT: u8 = 4;
const RIGHT: u8 = 8;

#[derive(Clone, Copy, Default)]
pub struct Cell {
    sides: u8,
    /// A horizontal line passes through without joining.
    is_crossed: bool,
    is_arrow: bool,
    pub mark: Option<Mark>,
}

impl Cell {
    fn join(&mut self, sides: u8, mark: Mark) {
        self.sides |= sides;
        // Where edges share a cell, an added one shows first and a cut one last.
        if mark == Mark::Added || matches!(self.mark, None | Some(Mark::Removed)) {
            self.mark = Some(mark);
        }
    }

    fn cross(&mut self, mark: Mark) {
        self.is_crossed = true;
        self.join(0, mark);
    }

    pub fn to_glyph(self) -> char {
        const BY_SIDES: [char; 16] =
            [' ', '╵', '╷', '│', '╴', '╯', '╮', '┤', '╶', '╰', '╭', '├', '─', '┴', '┬', '┼'];
        // Lines that turn into one row belong to one block, so they do join.
        let joins: bool = self.is_crossed && (self.sides == 0 || self.sides & RIGHT != 0);
        let sides: u8 = if joins { self.sides | LEFT | RIGHT } else { self.sides };
        match (BY_SIDES[usize::from(sides)], self.mark) {
            _ if self.is_arrow => '▸',
            ('│', Some(Mark::Removed)) => '╎',
            ('─', Some(Mark::Removed)) => '╌',
            (glyph, _) => glyph,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::code::Language;
    use crate::ui::model::{Row, Rows};

    /// A line that starts with `+` or `-` is added or removed.
    fn parse_rows(listing: &str) -> Rows {
        let row = |line: &str| match line.split_at(1) {
            ("+", text) => Row { mark: Mark::Added, is_new: true, ..Row::plain(text) },
            ("-", text) => Row { mark: Mark::Removed, ..Row::plain(text) },
            _ => Row::plain(line),
        };
        Rows::new(Some(Language::Ir), listing.lines().map(row).collect())
    }

    #[test]
    fn a_rewritten_branch_cuts_one_edge_and_adds_another() {
        let rows = parse_rows(
            "define void @f(i1 %0, i1 %c) {\n-  br i1 %0, label %a, label %b\n\
             +  br i1 %0, label %a, label %Flow\na:\n  br i1 %c, label %a, label %Flow\n\
             +Flow:\n+  br label %b\nb:\n  ret void",
        );
        let graph = Graph::from_rows(&rows).unwrap();
        assert_eq!(graph.blocks[0].name, "%1");
        assert_eq!(graph.blocks[0].edges, [(1, Mark::Kept), (3, Mark::Removed), (2, Mark::Added)]);
        assert!(graph.blocks[2].is_new);
        let cells = route_edges(&graph, &[0, 1, 2, 3], 4);
        let picture: Vec<String> =
            cells.iter().map(|row| row.iter().map(|cell| cell.to_glyph()).collect()).collect();
        let expected = [
            "       ", //
            "╭╌┬───┤", //
            "╎ │ ╭▸ ", //
            "╎ │ ╰─┤", //
            "╎ ╰──▸ ", //
            "╎     │", //
            "╰╌╌╌╌▸ ", //
            "       ", //
        ];
        assert_eq!(picture, expected);
    }

    #[test]
    fn the_neighbourhood_follows_edges_not_the_listing() {
        let chain = (0..50).map(|n| format!("b{n}:\n  br label %b{}\n", (n + 20) % 50));
        let rows = parse_rows(&chain.collect::<String>());
        assert_eq!(Graph::from_rows(&rows).unwrap().find_neighbourhood(25, 3), [5, 25, 45]);
    }
}
