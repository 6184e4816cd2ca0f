//! DNS itself: names, records and zones, and readers for BIND's own files. It knows no Bindy object.

pub mod declarations;
pub mod name;
mod record;
mod source;
mod zone;
pub mod zone_file;

pub use domain::base::Rtype;
pub use name::Name;
pub use record::{
    Data, MAX_SECONDS, MAX_SET_BYTES, MAX_SET_RECORDS, Record, distinct, parse_type, type_name,
};
pub use source::{Fault, FaultKind, RecordSource};
pub use zone::{Lookup, Zone};
