//! The calls to functions in a chart's templates: finding them, and changing them in a copy that is never judged.

use std::sync::LazyLock;

use regex_lite::{Captures, Regex};

static ACTION: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(?s)\{\{.*?\}\}").expect("the pattern is valid"));
/// A string, a comment, a name with what makes it a field or a variable, or what can end a command.
static TOKEN: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#"(?s)"(?:\\.|[^"\\])*"|`[^`]*`|/\*.*?\*/|[.$]?\w+|[()|]|(?:\s-)?\}\}"#)
        .expect("the pattern is valid")
});

pub fn calls_any(template: &str, is_wanted: impl Fn(&str) -> bool) -> bool {
    let mut tokens = ACTION
        .find_iter(template)
        .flat_map(|action| TOKEN.find_iter(action.as_str()));
    tokens.any(|token| is_wanted(token.as_str()))
}

/// Puts other text in the place of a function's name.
pub fn replace(template: &str, function: &str, with: &str) -> String {
    edit_tokens(template, |token| {
        if token == function { with } else { token }.into()
    })
}

fn edit_tokens(template: &str, mut edit: impl FnMut(&str) -> String) -> String {
    let edited = ACTION.replace_all(template, |action: &Captures| {
        let edited = TOKEN.replace_all(&action[0], |token: &Captures| edit(&token[0]));
        edited.into_owned()
    });
    edited.into_owned()
}

/// Pipes each result of `function` through `filter`.
pub fn pipe(template: &str, function: &str, filter: &str) -> String {
    // For each open parenthesis, and for the action itself, whether its current command is such a call.
    let mut is_call = Vec::new();
    edit_tokens(template, |token| {
        let ends_command = matches!(token, ")" | "|") || token.ends_with("}}");
        if is_call.is_empty() {
            is_call.push(false);
        }
        let ends_call = ends_command && is_call.pop().unwrap_or_default();
        if token == function {
            is_call.pop();
            is_call.push(true);
        } else if matches!(token, "(" | "|") {
            is_call.push(false);
        }
        if ends_call {
            format!("|{filter}{token}")
        } else {
            token.into()
        }
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn fields_variables_strings_and_comments_are_no_calls() {
        let template = "now: {{ .Values.now }} {{ $now }} {{ \"now\" }} {{/* now */}}";
        assert!(!calls_any(template, |name| name == "now"));
        assert_eq!(replace(template, "now", "then"), template);
        assert_eq!(
            replace("{{- now|date `now` }}", "now", "then"),
            "{{- then|date `now` }}"
        );
    }

    #[test]
    fn a_filter_goes_at_the_end_of_the_call() {
        for (template, piped) in [
            ("{{ range keys .a -}}", "{{ range keys .a|f -}}"),
            (
                "{{ .a | keys | join \"|\" }}",
                "{{ .a | keys |f| join \"|\" }}",
            ),
            (
                "{{ first (keys (g .a | h) .b) 1 }}",
                "{{ first (keys (g .a | h) .b|f) 1 }}",
            ),
            ("keys {{ .keys }}", "keys {{ .keys }}"),
        ] {
            assert_eq!(pipe(template, "keys", "f"), piped);
        }
    }
}
