//! Lays out a survey's subsystems as boxes and arrows. The template draws them as SVG.

use bugjury_core::text::{self, count};
use bugjury_workflows::recon::report::ReconReport;
use layout::core::base::Orientation;
use layout::core::format::{ClipHandle, RenderBackend};
use layout::core::geometry::{Point, Position};
use layout::core::style::StyleAttr;
use layout::std_shapes::shapes::{Arrow, Element, ShapeKind};
use layout::topo::layout::VisualGraph;
use serde::Serialize;

const LETTER_WIDTH: f64 = 7.9;
const BOX_HEIGHT: f64 = 46.0;
const GAPS: Point = Point { x: 22.0, y: 76.0 };
const MARGIN: f64 = 12.0;
const MAX_LABEL_CHARS: usize = 30;

#[derive(Default, Serialize)]
pub struct Diagram {
    /// The SVG `viewBox`: left, top, width and height.
    view: [f64; 4],
    boxes: Vec<DiagramBox>,
    arrows: Vec<DiagramArrow>,
}

#[derive(Serialize)]
struct DiagramBox {
    x: f64,
    y: f64,
    width: f64,
    path: String,
    label: String,
    size: String,
}

#[derive(Serialize)]
struct DiagramArrow {
    curve: String,
    /// Whether the arrow's head is at the start of the curve.
    is_reversed: bool,
    /// The width of the line, which grows with the number of importing files.
    weight: f64,
    title: String,
}

/// A render back end for the layout library that keeps only the arrows. Each entry is an arrow's index, the points of
/// its curve, and whether it is reversed.
#[derive(Default)]
struct Curves(Vec<(usize, Vec<Point>, bool)>);

impl Diagram {
    /// Builds a diagram with the same arrows as the report's Mermaid chart. Returns `None` if the report has no chart
    /// or no subsystems.
    pub fn of(report: &ReconReport) -> Option<Self> {
        let subsystems = &report.survey.as_ref().filter(|survey| !survey.subsystems.is_empty())?.subsystems;
        let chart = text::pattern(r"(?m)^ +s(\d+) -->\|(\d+)\| s(\d+)$");
        let arrows: Vec<[usize; 3]> = (chart.captures_iter(report.diagram.as_ref()?))
            .map(|found| found.extract().1.map(|number| number.parse().unwrap_or(usize::MAX)))
            .filter(|[from, _, to]| *from.max(to) < subsystems.len())
            .collect();
        let sized =
            subsystems.iter().map(|it| (&*it.path, format!("{}, {}", count(it.files, "file"), text::size(it.bytes))));
        Some(Self::laid_out(&sized.collect::<Vec<_>>(), &arrows))
    }

    /// Each subsystem is given as its path and its size. Each arrow is given as its source, the number of importing
    /// files, and its target.
    fn laid_out(subsystems: &[(&str, String)], arrows: &[[usize; 3]]) -> Self {
        let mut graph = VisualGraph::new(Orientation::TopToBottom);
        let mut curves = Curves::default();
        let add = |(path, _): &(&str, String)| {
            let size = Point::new((label(path).chars().count() as f64 * LETTER_WIDTH + 24.0).max(112.0), BOX_HEIGHT);
            let plain = Element::create(ShapeKind::new_box(""), StyleAttr::simple(), Orientation::TopToBottom, size);
            graph.add_node(Element { pos: Position::new(Point::zero(), size, Point::zero(), GAPS), ..plain })
        };
        let handles: Vec<_> = subsystems.iter().map(add).collect();
        // In a cycle of imports, the layout points the arrow added last upward. That should be the weakest one.
        let mut strongest_first: Vec<_> = arrows.iter().enumerate().collect();
        strongest_first.sort_by_key(|(_, [_, files, _])| std::cmp::Reverse(files));
        for (position, [from, _, to]) in strongest_first {
            graph.add_edge(Arrow::simple_with_properties("", position.to_string()), handles[*from], handles[*to]);
        }
        graph.do_it(false, false, false, &mut curves);

        let corners = handles.iter().flat_map(|handle| <[Point; 2]>::from(graph.pos(*handle).bbox(false)));
        let view = bounds(corners.chain(curves.0.iter().flat_map(|(_, points, _)| points.clone())));
        let boxes = subsystems.iter().zip(&handles).map(|((path, size), handle)| {
            let (start, end) = graph.pos(*handle).bbox(false);
            let [x, y, width] = [start.x, start.y, end.x - start.x].map(f64::round);
            DiagramBox { x, y, width, path: path.to_string(), label: label(path), size: size.clone() }
        });
        let arrows = curves.0.iter().map(|(position, points, is_reversed)| {
            let [from, files, to] = arrows[*position];
            let title = format!("{} → {}: {}", subsystems[from].0, subsystems[to].0, count(files, "file"));
            let weight = (1.0 + (files as f64).ln() / 2.0).min(3.0);
            DiagramArrow { curve: curve(points), is_reversed: *is_reversed, weight, title }
        });
        Self { view, boxes: boxes.collect(), arrows: arrows.collect() }
    }
}

/// Shortens a long path by cutting its start, since the end says the most.
fn label(path: &str) -> String {
    match path.chars().count().checked_sub(MAX_LABEL_CHARS + 1) {
        Some(over) => format!("…{}", path.chars().skip(over + 2).collect::<String>()),
        None => path.to_owned(),
    }
}

fn bounds(points: impl Iterator<Item = Point>) -> [f64; 4] {
    let widen = |[left, top, right, bottom]: [f64; 4], at: Point| {
        [left.min(at.x), top.min(at.y), right.max(at.x), bottom.max(at.y)]
    };
    let [left, top, right, bottom] = points.fold([f64::MAX, f64::MAX, f64::MIN, f64::MIN], widen);
    [left - MARGIN, top - MARGIN, right - left + 2.0 * MARGIN, bottom - top + 2.0 * MARGIN].map(f64::round)
}

/// Returns an SVG path of one cubic segment followed by smooth ones.
fn curve(points: &[Point]) -> String {
    let command = |position| match position {
        0 => "M",
        1 => "C",
        _ if position >= 4 && position % 2 == 0 => "S",
        _ => " ",
    };
    points.iter().enumerate().map(|(position, at)| format!("{}{:.0},{:.0}", command(position), at.x, at.y)).collect()
}

impl RenderBackend for Curves {
    fn draw_arrow(
        &mut self,
        path: &[(Point, Point)],
        _: bool,
        head: (bool, bool),
        _: &StyleAttr,
        position: Option<String>,
        _: &str,
    ) {
        let points = path.iter().flat_map(|pair| <[Point; 2]>::from(*pair)).collect();
        self.0.extend(position.and_then(|position| Some((position.parse().ok()?, points, head.0))));
    }

    fn draw_rect(&mut self, _: Point, _: Point, _: &StyleAttr, _: Option<String>, _: Option<ClipHandle>) {}

    fn draw_line(&mut self, _: Point, _: Point, _: &StyleAttr, _: Option<String>) {}

    fn draw_circle(&mut self, _: Point, _: Point, _: &StyleAttr, _: Option<String>) {}

    fn draw_text(&mut self, _: Point, _: &str, _: &StyleAttr) {}

    fn create_clip(&mut self, _: Point, _: Point, _: usize) -> ClipHandle {
        0
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(bugjury_core::seeded!(150))]
        #[test]
        fn any_imports_are_drawn_and_no_box_covers_another(
            paths in prop::collection::vec("[a-zé/]{1,40}", 1..=16),
            pairs in prop::collection::btree_set((0..16usize, 0..16usize), 0..=32),
        ) {
            let subsystems: Vec<_> = paths.iter().map(|path| (&**path, String::new())).collect();
            let pairs = pairs.into_iter().filter(|(from, to)| from != to && *from.max(to) < paths.len());
            let arrows: Vec<_> = pairs.map(|(from, to)| [from, 1 + from * to % 7, to]).collect();
            let diagram = Diagram::laid_out(&subsystems, &arrows);
            prop_assert_eq!(diagram.arrows.len(), arrows.len());
            prop_assert!(diagram.arrows.iter().all(|arrow| !arrow.curve.contains("NaN")));
            for (position, a) in diagram.boxes.iter().enumerate() {
                let is_clear = |b: &DiagramBox| (a.y - b.y).abs() >= BOX_HEIGHT || a.x + a.width <= b.x || b.x + b.width <= a.x;
                prop_assert!(diagram.boxes[..position].iter().all(is_clear));
            }
        }
    }
}
