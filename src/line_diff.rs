//! The one comparison of lines. It is not generic, since each instance of the algorithm is large.

use similar::udiff::UnifiedHunkHeader;
use similar::{Algorithm, DiffOp, DiffTag};

/// The runs of lines that are equal, and of those that differ.
pub fn hunks(old: &[&str], new: &[&str]) -> Vec<DiffOp> {
    similar::capture_diff_slices(Algorithm::Myers, old, new)
}

/// The hunks of a unified diff, with this many lines of context.
pub fn unified(old: &str, new: &str, context: usize) -> String {
    let [old, new] = [old, new].map(|text| Vec::from_iter(text.split_inclusive('\n')));
    let mut out = String::new();
    for group in similar::group_diff_ops(hunks(&old, &new), context) {
        out += &format!("{}\n", UnifiedHunkHeader::new(&group));
        for hunk in group {
            if hunk.tag() == DiffTag::Equal {
                push_lines(&mut out, ' ', &old[hunk.old_range()]);
            } else {
                push_lines(&mut out, '-', &old[hunk.old_range()]);
                push_lines(&mut out, '+', &new[hunk.new_range()]);
            }
        }
    }
    out
}

fn push_lines(out: &mut String, sign: char, lines: &[&str]) {
    for line in lines {
        out.push(sign);
        out.push_str(line);
        if !line.ends_with('\n') {
            out.push_str("\n\\ No newline at end of file\n");
        }
    }
}
