//! A written field with its place, and the tests that many fields share.

use crate::kube::{Amount, LabelSelector, Labels, Location, Unknown, label};
use crate::rules::{Findings, Rule};
use crate::schema::{Shape, ViolationKind};
use crate::wording::{code_list, did_you_mean, nearest};
use crate::yaml::{Node, path};

/// Its node is null if the field is absent.
pub(super) struct WrittenField<'a> {
    pub node: &'a Node,
    pub at: Location,
}

impl<'a> WrittenField<'a> {
    pub fn new(node: &'a Node, at: Location) -> Self {
        Self { node, at }
    }

    pub fn field(&self, key: &str) -> Self {
        Self::new(&self.node[key], self.at.then(key))
    }

    pub fn items(&self) -> impl Iterator<Item = Self> {
        let items = self.node.items().iter().enumerate();
        items.map(|(index, item)| Self::new(item, self.at.then(index)))
    }

    pub fn name(&self) -> &str {
        self.at.path.field()
    }

    pub fn text(&self) -> &'a str {
        self.node.text()
    }

    pub fn is_set(&self) -> bool {
        !self.node.is_null()
    }
}

pub(super) struct FieldChecker<'a, 'm> {
    pub findings: &'a mut Findings<'m>,
    /// The fields are merged into others, so any of them may be missing.
    pub is_partial: bool,
    /// The words under each refused value.
    pub label: &'static str,
}

impl<'a, 'm> FieldChecker<'a, 'm> {
    pub fn new(findings: &'a mut Findings<'m>, is_partial: bool) -> Self {
        Self {
            findings,
            is_partial,
            label: "",
        }
    }

    pub fn refuse(
        &mut self,
        rule: &'static Rule,
        field: &WrittenField,
        message: impl Into<String>,
        help: impl Into<String>,
    ) {
        if !Unknown::marks(field.text()) && !Unknown::marks(field.name()) {
            self.findings
                .report(rule, field.at.clone(), message)
                .label(self.label)
                .help(help);
        }
    }

    /// Reports unknown fields and wrong types. Returns whether there are none, so that the values can be judged.
    pub fn has_shape(&mut self, rule: &'static Rule, field: &WrittenField, shape: &Shape) -> bool {
        let mut above = field.at.clone();
        while above.path.field() == field.name() && above.path.pop().is_some() {}
        let name = field.at.path.steps()[above.path.steps().len()..].to_vec();
        let mut is_sound = true;
        for violation in shape.validate(field.node, &name.into()) {
            let at = above.join(&violation.path);
            let value = self.findings.manifests.node(&at).map_or("", Node::text);
            let key = violation.path.field();
            match violation.breach {
                ViolationKind::UnknownField if key.starts_with('$') && self.is_partial => continue,
                // It is reported as being at the wrong level.
                ViolationKind::UnknownField if key == super::constraints::LIST => {}
                ViolationKind::UnknownField => {
                    let message =
                        format!("`{key}` is not a field here, so it is refused or dropped");
                    let draft = self.findings.report(rule, at, message);
                    draft.on_key().help(violation.help);
                }
                ViolationKind::WrongType if Unknown::marks(value) => {}
                ViolationKind::WrongType => {
                    let draft = self.findings.report(rule, at, violation.message);
                    draft.help(violation.help);
                }
                _ => continue,
            }
            is_sound = false;
        }
        is_sound
    }

    /// Reports a string that is none of `choices`. An absent one passes.
    pub fn choice(&mut self, rule: &'static Rule, field: &WrittenField, choices: &[&str]) {
        let Some(value) = field.node.str().filter(|value| !choices.contains(value)) else {
            return;
        };
        let named = choices.iter().copied().filter(|choice| !choice.is_empty());
        let help = match nearest(value, named.clone()) {
            Some(near) => did_you_mean(near),
            None => format!("use one of {}", code_list(named)),
        };
        let message = format!("`{value}` is not a value of `{}`", field.name());
        self.refuse(rule, field, message, help);
    }

    pub fn label_key(&mut self, rule: &'static Rule, field: &WrittenField) {
        if !field.is_set() {
            let name = field.name();
            self.refuse(rule, field, format!("`{name}` is required"), "name a label");
        } else if let Some(why) = label::key_fault(field.text()) {
            let message = format!("`{}` is not a label key", field.text());
            self.refuse(rule, field, message, why);
        }
    }

    pub fn label_value(&mut self, rule: &'static Rule, field: &WrittenField) {
        if let Some(why) = label::value_fault(field.text()) {
            let message = format!("`{}` is not a label value", field.text());
            self.refuse(rule, field, message, why);
        }
    }

    pub fn selector(&mut self, rule: &'static Rule, selector: &WrittenField) {
        let faults = LabelSelector::read(selector.node).compile().err();
        for fault in faults.into_iter().flatten() {
            let node = selector.node.at(&fault.path).unwrap_or(selector.node);
            let field = WrittenField::new(node, selector.at.join(&fault.path));
            self.refuse(rule, &field, fault.cause, "mend the selector");
        }
    }

    /// The `weight` of a preferred term.
    pub fn weight(&mut self, rule: &'static Rule, weight: &WrittenField) {
        let message = match weight.node.int() {
            Some(1..=100) => return,
            Some(number) => format!("`weight` is {number}"),
            None => "`weight` is required".into(),
        };
        self.refuse(rule, weight, message, "use a number from 1 to 100");
    }

    /// A number of Pods or a percentage. `None` if it is absent or refused.
    pub fn amount(&mut self, rule: &'static Rule, field: &WrittenField) -> Option<Amount> {
        let (amount, written) = (Amount::read(field.node), field.node.scalar()?);
        if amount.is_none() {
            let help = match field.text().parse::<u32>() {
                Ok(_) => "take the quotes off, or add `%`",
                Err(_) => "use a whole number from 0 up, or a whole percentage such as `25%`",
            };
            let message = match field.node.str() {
                Some(_) => format!("`{}` cannot be the string `{written}`", field.name()),
                None => format!("`{}` cannot be {written}", field.name()),
            };
            self.refuse(rule, field, message, help);
        }
        amount
    }

    /// The same, where more than all is refused.
    pub fn share(&mut self, rule: &'static Rule, field: &WrittenField) -> Option<Amount> {
        let amount = self.amount(rule, field)?;
        if matches!(amount, Amount::Percent(101..)) {
            let message = format!("`{}` is {amount}", field.name());
            self.refuse(rule, field, message, "use 100% at most");
            return None;
        }
        Some(amount)
    }

    /// The `matchLabelKeys` of a constraint or a term. The API server adds a test to a new Pod's selector for each of
    /// them that the Pod has, and then refuses any of them that is tested twice.
    pub fn match_label_keys(&mut self, rule: &'static Rule, owner: &WrittenField, labels: &Labels) {
        let keys = owner.node["matchLabelKeys"].items();
        let selector = &owner.node["labelSelector"];
        for (index, key) in keys.iter().enumerate() {
            let field = WrittenField::new(key, owner.at.join(&path!["matchLabelKeys", index]));
            let key = key.text();
            let expressions = selector["matchExpressions"].items().iter();
            let mut tests = expressions
                .filter(|expression| expression["key"].text() == key)
                .count();
            tests += usize::from(!selector["matchLabels"][key].is_null());
            if labels.contains_key(key) {
                tests += keys[..=index]
                    .iter()
                    .filter(|other| other.text() == key)
                    .count();
            }
            if label::key_fault(key).is_some() {
                self.label_key(rule, &field);
            } else if tests > 1 && !self.is_partial {
                let message = format!("`{key}` is already selected on, so every Pod is refused");
                self.refuse(rule, &field, message, "keep it in one place");
            }
        }
    }
}
