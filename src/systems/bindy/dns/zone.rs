//! A zone's records in DNS order, and what a server finds when asked for a name.

use std::ops::Range;

use domain::rdata::Soa;
use rustc_hash::FxHashMap;

use super::{Data, Name, Record, Rtype, name};

/// The label `*` in wire form.
const WILDCARD: &[u8] = b"\x01*";

pub struct Zone {
    pub apex: Name,
    /// By owner, each name before those below it; then by type, the SOA first; then by data.
    records: Vec<Record>,
    /// Where each name's records are, by its wire form. A name that only has others below it is here too, with none,
    /// since no wildcard stands for it.
    names: FxHashMap<Vec<u8>, Range<usize>>,
    /// Some records could not be read, so the absence of one proves nothing.
    pub is_partial: bool,
}

pub enum Lookup<'a> {
    /// The records at the name, or at the wildcard that stands for it.
    Found(&'a [Record]),
    /// A delegation or a DNAME sends the question elsewhere.
    Referred,
    Nothing,
}

impl Zone {
    /// Every owner must be at or below `apex`.
    pub fn new(apex: Name, mut records: Vec<Record>, is_partial: bool) -> Self {
        records.sort_by(|a, b| {
            (a.owner.cmp(&b.owner))
                .then_with(|| rank(a).cmp(&rank(b)))
                .then_with(|| a.data.cmp(&b.data))
        });
        Self {
            names: index(&apex, &records),
            apex,
            records,
            is_partial,
        }
    }

    pub fn records(&self) -> &[Record] {
        &self.records
    }

    /// The records of each name.
    pub fn nodes(&self) -> impl Iterator<Item = &[Record]> {
        self.records.chunk_by(|a, b| a.owner == b.owner)
    }

    /// The records of each name and type.
    pub fn sets(&self) -> impl Iterator<Item = &[Record]> {
        self.records
            .chunk_by(|a, b| a.rtype() == b.rtype() && a.owner == b.owner)
    }

    pub fn soa(&self) -> Option<(&Soa<Name>, &Record)> {
        let first = self.at(&self.apex).first()?;
        match &first.data {
            Data::Soa(soa) => Some((soa, first)),
            _ => None,
        }
    }

    pub fn holds(&self, name: &Name) -> bool {
        name.ends_with(&self.apex)
    }

    /// The records with exactly this owner.
    pub fn at(&self, name: &Name) -> &[Record] {
        self.node(name.as_slice()).unwrap_or_default()
    }

    /// The records of `*` directly below the name.
    pub fn wildcard_below(&self, name: &Name) -> &[Record] {
        self.node(&[WILDCARD, name.as_slice()].concat())
            .unwrap_or_default()
    }

    /// `None` if the name does not exist.
    fn node(&self, wire: &[u8]) -> Option<&[Record]> {
        Some(&self.records[self.names.get(wire)?.clone()])
    }

    /// Whether there is a delegation at or above the name, or a DNAME above it.
    fn is_referred(&self, name: &Name) -> bool {
        let nodes = name::suffixes(name).filter_map(|above| self.node(above));
        nodes.flatten().any(|record| match record.rtype() {
            Rtype::NS => record.owner.as_slice() != self.apex.as_slice(),
            Rtype::DNAME => record.owner.as_slice() != name.as_slice(),
            _ => false,
        })
    }

    /// `name` must be at or below the apex.
    pub fn look_up(&self, name: &Name) -> Lookup<'_> {
        if self.is_referred(name) {
            return Lookup::Referred;
        }
        let found = self.node(name.as_slice()).or_else(|| {
            let closest = name::suffixes(name).find(|above| self.names.contains_key(*above))?;
            self.node(&[WILDCARD, closest].concat())
        });
        match found {
            None | Some([]) => Lookup::Nothing,
            Some(records) => Lookup::Found(records),
        }
    }
}

/// `records` are sorted, so each name comes before those below it.
fn index(apex: &Name, records: &[Record]) -> FxHashMap<Vec<u8>, Range<usize>> {
    let (mut names, mut start) = (FxHashMap::default(), 0);
    for node in records.chunk_by(|a, b| a.owner.as_slice() == b.owner.as_slice()) {
        let owner = &node[0].owner;
        names.insert(owner.as_slice().to_vec(), start..start + node.len());
        start += node.len();
        for above in name::suffixes(owner).skip(1) {
            if above.len() < apex.len() || names.contains_key(above) {
                break;
            }
            names.insert(above.to_vec(), 0..0);
        }
    }
    names
}

fn rank(record: &Record) -> (bool, Rtype) {
    (record.rtype() != Rtype::SOA, record.rtype())
}
