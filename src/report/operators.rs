//! The table of the shipped operators, for `strew explain operators` and the manual.

use crate::systems::operators::{OperatorProject, OperatorRow, PROJECTS};

const INTRODUCTION: &str = "\
# The operators' kinds that strew knows

Each row was read in the operator's source at the linked commit, which is later than the release that is named. No
operator was run. A kind matches in any API version. `strew explain operators --format markdown` writes this page.

";

const HEADINGS: [&str; 5] = [
    "Kind",
    "API group",
    "Number of Pods",
    "Its own label",
    "Read in",
];

pub fn text() -> String {
    let mut rows = rows(|project| format!("{} {}", project.name, project.version));
    for cell in rows.iter_mut().flatten() {
        cell.retain(|c| c != '`');
    }
    super::terminal::table(&rows)
}

pub fn markdown() -> String {
    let mut rows = rows(|project| {
        let (name, version) = (&project.name, &project.version);
        let (repository, commit) = (&project.repository, &project.commit);
        format!("[{name}](https://github.com/{repository}/tree/{commit}) {version}")
    });
    rows.insert(1, HEADINGS.map(|_| "---".to_owned()).into());
    let lines = rows.iter().map(|row| format!("| {} |\n", row.join(" | ")));
    INTRODUCTION.to_owned() + &String::from_iter(lines)
}

/// The headings, then a line for each kind and part.
fn rows(source: impl Fn(&OperatorProject) -> String) -> Vec<Vec<String>> {
    let mut lines = vec![HEADINGS.map(String::from).to_vec()];
    for project in PROJECTS.iter() {
        for modes in project
            .operators
            .chunk_by(|a, b| a.kind == b.kind && a.part == b.part)
        {
            let row = &modes[0];
            let part = row
                .part
                .as_ref()
                .map_or(String::new(), |part| format!(" ({part})"));
            let count = modes.iter().find_map(OperatorRow::count_field);
            let label = row
                .own_label()
                .map_or("Its `spec.selector`".into(), |key| format!("`{key}`"));
            let kind = format!("{}{part}", row.kind);
            lines.push(vec![
                kind,
                format!("`{}`", row.group),
                count.map_or("One".into(), |field| format!("`{field}`")),
                label,
                source(project),
            ]);
        }
    }
    lines
}
