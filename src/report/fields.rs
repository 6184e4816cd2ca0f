//! The fields of a kind, for `strew explain KIND` and the manual's reference.

use crate::schema::{FieldReference, Names, Schema};

pub fn text(schema: &Schema) -> String {
    let mut text = String::new();
    for field in schema.spec.reference("spec") {
        text += &format!("{} ({})\n", field.path, facts(&field));
        text += &format!("    {}\n", field.description);
    }
    text
}

pub fn markdown(names: Names, schema: &Schema) -> String {
    let Names {
        kind,
        group,
        versions,
        ..
    } = names;
    let mut page = format!(
        "# The fields of a {kind}\n\n\
         Its `apiVersion` is `{group}/{}`. `strew explain {kind} --format markdown` writes this page from the schema\n\
         that `strew check` and the CRD hold it to.\n\n\
         | Field | Value | Meaning |\n|---|---|---|\n",
        versions[0]
    );
    for field in schema.spec.reference("spec") {
        let meaning = field.description.replace('|', "\\|");
        page += &format!("| `{}` | {} | {meaning} |\n", field.path, facts(&field));
    }
    page
}

fn facts(field: &FieldReference) -> String {
    let mut facts = vec![field.type_name.as_str()];
    facts.extend(field.limits.iter().map(String::as_str));
    facts.join("; ")
}
