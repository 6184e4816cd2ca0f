//! Markdown as GitHub draws it.

use super::json::{CheckResult, FindingRecord};
use super::terminal;
use crate::wording::count;

/// A step's summary over 1 MiB is dropped whole, and the Action puts `diff` and the drift of a folder in it too.
const TABLE_BYTES: usize = 900_000;

/// Text that cannot become markup, a mention, a link or a second table cell. What is in backticks is shown as code.
pub fn escape(text: &str) -> String {
    let text = terminal::line(text);
    if !text.matches('`').count().is_multiple_of(2) {
        return entities(&text);
    }
    let parts = text.split('`').enumerate();
    String::from_iter(parts.map(|(at, part)| match at % 2 {
        0 => entities(part),
        _ => format!("<code>{}</code>", copyable(part)),
    }))
}

/// The text with an entity for each character that Markdown or GitHub would act on.
fn entities(part: &str) -> String {
    let mut escaped = String::new();
    for c in part.chars() {
        if c.is_alphanumeric() || " ,;'\"=/?%-+.:()".contains(c) || !c.is_ascii() {
            escaped.push(c);
        } else {
            escaped += &format!("&#{};", c as u32);
        }
        // GitHub finds mentions, issue numbers and bare URLs after it resolves entities; a word joiner breaks them up.
        if "@#".contains(c) {
            escaped += "&#8288;";
        }
    }
    escaped
        .replace("://", ":&#8288;//")
        .replace("www.", "www&#8288;.")
}

/// Code gets copied, so it holds no invisible character. It has no mentions, but bare URLs and addresses still link.
fn copyable(part: &str) -> String {
    let unlinked = entities(part)
        .replace("&#8288;", "")
        .replace("://", "&#58;//")
        .replace("www.", "www&#46;");
    if part
        .split_once('@')
        .is_some_and(|(_, rest)| rest.contains('.'))
    {
        unlinked.replace("&#64;", "&#64;<wbr>")
    } else {
        unlinked
    }
}

/// A code block that nothing inside can close.
pub fn fenced(language: &str, text: &str) -> String {
    let longest = text.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(longest.max(2) + 1);
    format!("{fence}{language}\n{}{fence}\n", terminal::block(text))
}

pub fn findings(check: &CheckResult) -> String {
    let mut out = format!("### strew check\n\n{}.\n", check.summary);
    out += &super::coverage::markdown(&check.coverage);
    if !check.findings.is_empty() {
        out += "\n| Severity | Place | Finding | Rule |\n|---|---|---|---|\n";
    }
    for (shown, row) in check.gravest_first().into_iter().map(row).enumerate() {
        if out.len() + row.len() > TABLE_BYTES {
            let more = count(check.findings.len() - shown, "more finding");
            return out + &format!("\n{more} left out for size.\n");
        }
        out += &row;
    }
    out
}

fn row(finding: &FindingRecord) -> String {
    let place = escape(&format!(
        "{}:{}",
        finding.region.repository_path, finding.region.line
    ));
    format!(
        "| {} | {place} | {}<br>{} | `{}` |\n",
        finding.severity.name(),
        escape(&finding.message),
        escape(&format!("help: {}", finding.help)),
        finding.rule.name
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn user_text_makes_no_markup() {
        let escaped = escape("a|b <img src=x> [x](https://e.example) @team *b* `<i>`\n# h");
        assert!(
            !escaped
                .replace("<code>", "")
                .replace("</code>", "")
                .contains(['|', '<', '[', '*', '`', '\n', '@']),
            "{escaped}"
        );
        assert!(
            escaped.contains("<code>&#60;i&#62;</code>") && !escaped.contains("://"),
            "{escaped}"
        );
    }

    #[test]
    fn a_fence_outgrows_its_content() {
        assert_eq!(fenced("diff", "+````\n"), "`````diff\n+````\n`````\n");
    }
}
