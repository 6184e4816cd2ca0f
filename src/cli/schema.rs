//! `strew schema`

use std::path::{Path, PathBuf};

use clap::ValueEnum;
use schemars::JsonSchema;
use schemars::generate::SchemaSettings;
use serde_json::{Value as Json, json};

use super::folder::{Files, Folder, JSON_MARK};
use super::{Outcome, console};
use crate::failure::Result;
use crate::manifests::HEADER;
use crate::report::{self, json};
use crate::schema::{Nulls, Shape};
use crate::source::Revision;
use crate::systems::{Kind, System, bindy};
use crate::workspace::open_tree;
use crate::{config, diff, yaml};

#[derive(clap::Args)]
pub struct Args {
    /// CRDs for a cluster, JSON Schemas for an editor, or Bindy's references for kustomize's `configurations`
    #[arg(long, default_value = "crd")]
    format: SchemaFormat,
    /// Add the CRDs of DNSZone and the record kinds
    #[arg(long)]
    dns_zones: bool,
    /// Write a file per schema here. JSON Schemas then include strew.yaml's and those of the results
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// With --out, show how the folder differs and write nothing
    #[arg(long, requires = "out")]
    check: bool,
}

#[derive(Clone, Copy, ValueEnum)]
enum SchemaFormat {
    Crd,
    JsonSchema,
    Kustomize,
}

const REFERENCES_FILE: &str = "bindy-references.yaml";
const DRAFT: &str = "http://json-schema.org/draft-07/schema#";

pub fn run(args: &Args) -> Result<Outcome> {
    let Some(path) = &args.out else {
        let text = match args.format {
            SchemaFormat::Crd => crds(args).map(|(_, text)| format!("---\n{text}")).collect(),
            SchemaFormat::JsonSchema => report::pretty(&any_kind()),
            SchemaFormat::Kustomize => references(),
        };
        return console::emit(text).map(|()| Outcome::Fine);
    };
    let folder = match args.format {
        SchemaFormat::Crd => Folder {
            path,
            wanted: crds(args)
                .map(|(name, text)| (name, format!("{HEADER}\n{text}")))
                .collect(),
            owns: |name| name.ends_with(".io.yaml") && !name.contains('_'),
            pruning: None,
        },
        SchemaFormat::JsonSchema => Folder {
            path,
            wanted: json_files(),
            owns: |name| name.ends_with(".json"),
            pruning: None,
        },
        SchemaFormat::Kustomize => Folder {
            path,
            wanted: [(REFERENCES_FILE.into(), references())].into(),
            owns: |name| name == REFERENCES_FILE,
            pruning: None,
        },
    };
    if args.check {
        folder.check(&open_tree(Path::new("."), &Revision::WorkTree)?)
    } else {
        folder.write().map(|()| Outcome::Fine)
    }
}

fn references() -> String {
    format!(
        "{HEADER}\n{}",
        yaml::write(&bindy::kustomize_configuration().into())
    )
}

/// Each CRD's file name and text.
fn crds(args: &Args) -> impl Iterator<Item = (String, String)> {
    Kind::ALL
        .iter()
        .filter(|kind| args.dns_zones || kind.system() != System::Zones)
        .filter_map(|kind| {
            kind.definition()
                .schema?
                .custom_resource_definition(kind.names())
        })
        .map(|crd| {
            let name = format!(
                "{}.yaml",
                crd["metadata"]["name"].as_str().unwrap_or_default()
            );
            (name, yaml::write(&crd.into()))
        })
}

fn kinds() -> impl Iterator<Item = Json> {
    Kind::with_schemas().map(|(names, schema)| schema.for_editors(names))
}

/// One schema for a whole repository: it picks a kind's schema by `apiVersion` and `kind`, and lets other objects be.
fn any_kind() -> Json {
    let cases = kinds().map(|schema| {
        let fields = &schema["properties"];
        json!({"if": {"required": ["apiVersion", "kind"], "properties": {"apiVersion": fields["apiVersion"], "kind": fields["kind"]}}, "then": schema}) });
    json!({"$schema": DRAFT, "title": "Bindy, cellcast and strew objects", "allOf": Json::from_iter(cases)})
}

fn json_files() -> Files {
    fn result<T: JsonSchema>(command: &str) -> (String, Json) {
        let generator = SchemaSettings::draft07().for_serialize().into_generator();
        let schema = generator.into_root_schema_for::<T>();
        (format!("result-{command}"), schema.to_value())
    }
    let objects = kinds().map(|schema| {
        (
            schema["title"].as_str().unwrap_or_default().to_lowercase(),
            schema,
        )
    });
    let others = [
        (
            "strew".into(),
            Shape::of::<config::Settings>(Nulls::Allowed).json_schema(),
        ),
        result::<json::CheckResult>("check"),
        result::<json::Spread>("spread"),
        result::<report::targets::Targets>("targets"),
        result::<json::Place>("place"),
        result::<json::PolicyStatus>("policy-status"),
        result::<json::PolicyAccess>("policy-access"),
        result::<json::PolicyTests>("policy-test"),
        result::<diff::Impact>("diff"),
    ];
    let mut files = Files::new();
    for (name, schema) in objects.chain(others) {
        let head =
            [JSON_MARK, ("$schema", DRAFT)].map(|(key, value)| (key.to_owned(), value.into()));
        let fields = schema.as_object().cloned().unwrap_or_default();
        let marked = Json::from_iter(head.into_iter().chain(fields));
        files.insert(format!("{name}.json"), report::pretty(&marked));
    }
    files
}
