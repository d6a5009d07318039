//! Ways to read tests and source that hold for every language. The ecosystems build on these.

mod doc_examples;
mod replaced_assertions;
mod test_paths;
mod test_text;
mod usage_graph;

pub use doc_examples::{DocExample, has_lost_an_example, may_hold_examples};
pub use replaced_assertions::replaced_assertions;
pub use test_paths::{is_data, is_named_as_test, is_test, is_test_folder, nearest_folder_with, why_test};
pub use test_text::{
    LineRange, is_weakened, keeps_every_check, locate_by_titles, locate_nested, matches_in_code, test_text,
    without_formatting,
};
pub use usage_graph::UsageGraph;
