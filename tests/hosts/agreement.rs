//! The commands agree with each other on overlays and charts.

use crate::support::agreement;
use crate::support::generated::Layout;

const LAYOUTS: &[Layout] = &[Layout::Overlays, Layout::Chart];

#[test]
fn each_side_of_diff_is_what_spread_says() {
    agreement::each_side_of_diff_is_what_spread_says(LAYOUTS, 3);
}

#[test]
fn require_is_unmet_just_where_survive_fails() {
    agreement::require_is_unmet_just_where_survive_fails(LAYOUTS, 6);
}

#[test]
fn sources_their_output_and_post_render_get_the_same_findings() {
    agreement::sources_their_output_and_post_render_get_the_same_findings(LAYOUTS, 4);
}

#[test]
fn a_new_name_or_an_unrelated_line_removes_no_finding() {
    agreement::a_new_name_or_an_unrelated_line_removes_no_finding(LAYOUTS, 4);
}

#[test]
fn a_placeholder_changes_nothing_or_adds_a_gap() {
    agreement::a_placeholder_changes_nothing_or_adds_a_gap(LAYOUTS, 3);
}

#[test]
fn the_cache_a_target_and_a_path_change_no_finding() {
    agreement::the_cache_a_target_and_a_path_change_no_finding(LAYOUTS, 2);
}
