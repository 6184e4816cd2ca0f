//! Rules about Elasticsearch zone awareness. Its spread constraints are judged by the general spread rules.

mod attributes;
mod awareness;
mod field;
mod operator;
mod scheduling;

use super::{Findings, Rule, patches_of};
use crate::model::Model;
use crate::systems::Kind;

pub(super) fn families() -> [&'static [&'static Rule]; 5] {
    [
        field::RULES,
        operator::RULES,
        scheduling::RULES,
        attributes::RULES,
        awareness::RULES,
    ]
}

pub(super) fn check(model: &Model, findings: &mut Findings) {
    let options = &model.config.eck;
    for id in patches_of(model, &[Kind::Elasticsearch]) {
        field::check(id, options, findings);
    }
    for search in &model.elasticsearches {
        field::check(search.id, options, findings);
        field::check_lowerable(search, options, findings);
        operator::check(search, options, findings);
        // With mixed keys there is no one lowered form to judge.
        if !field::mixed_keys(search, options, findings) {
            scheduling::check(search, options, findings);
            attributes::check(search, options, findings);
            awareness::check(search, findings);
        }
    }
}
