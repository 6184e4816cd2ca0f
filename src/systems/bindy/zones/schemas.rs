//! The schemas and CRDs of DNSZone and the record kinds, under upstream's names.

use std::sync::LazyLock;

use schemars::JsonSchema;

use super::spec::{self, RecordSpec, ZoneSpec};
use crate::schema::{Column, Nulls, READY, Schema, Shape};
use crate::systems::bindy::schemas::schema;

pub static ZONE: Schema = schema::<ZoneSpec>(
    "dnszones",
    &["zone", "zones", "dz"],
    &[("Zone", "string", ".spec.zoneName"), TTL, READY],
    None,
);
pub static A: Schema = record::<spec::A>("arecords", &["a"]);
pub static AAAA: Schema = record::<spec::Aaaa>("aaaarecords", &["aaaa"]);
pub static CAA: Schema = record::<spec::Caa>("caarecords", &["caa"]);
pub static CNAME: Schema = record::<spec::Cname>("cnamerecords", &["cname"]);
pub static MX: Schema = record::<spec::Mx>("mxrecords", &["mx"]);
pub static NS: Schema = record::<spec::Ns>("nsrecords", &["ns"]);
pub static PTR: Schema = record::<spec::Ptr>("ptrrecords", &["ptr"]);
pub static SRV: Schema = record::<spec::Srv>("srvrecords", &["srv"]);
pub static TXT: Schema = record::<spec::Txt>("txtrecords", &["txt"]);
/// It has no CRD, since nothing in a cluster would serve it.
pub static ANY_TYPE: Schema = Schema {
    spec: LazyLock::new(|| Shape::of::<RecordSpec<spec::AnyType>>(Nulls::OutsideEnums)),
    requires_spec: true,
    status: None,
    crd: None,
};

const TTL: Column = ("TTL", "integer", ".spec.ttl");

const fn record<T: JsonSchema>(
    plural: &'static str,
    short_names: &'static [&'static str],
) -> Schema {
    const COLUMNS: &[Column] = &[("Record", "string", ".spec.name"), TTL, READY];
    schema::<RecordSpec<T>>(plural, short_names, COLUMNS, None)
}
