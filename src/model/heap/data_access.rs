//! How often static data was accessed. Version 4 of LLVM's heap profile format can hold this.

use indexmap::{IndexMap, IndexSet};

use crate::model::weight::Weight;

/// A piece of static data.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Datum {
    Symbol(String),
    /// A string literal, by the hash of its content.
    Literal(u64),
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Accesses {
    pub count: u64,
    /// File names and lines.
    pub locations: IndexSet<(String, u32)>,
}

/// Everything keeps the order of its first appearance, as in LLVM.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct DataAccessProfile {
    pub sampled: IndexMap<Datum, Accesses>,
    pub known_cold: IndexSet<Datum>,
}

impl DataAccessProfile {
    pub fn len(&self) -> usize {
        self.sampled.len() + self.known_cold.len()
    }

    pub fn add(
        &mut self,
        datum: Datum,
        count: u64,
        locations: impl IntoIterator<Item = (String, u32)>,
    ) {
        let accesses = self.sampled.entry(datum).or_default();
        accesses.count = accesses.count.saturating_add(count);
        accesses.locations.extend(locations);
    }

    pub fn merge(&mut self, other: Self, weight: Weight) {
        for (datum, accesses) in other.sampled {
            self.add(datum, weight.of(accesses.count), accesses.locations);
        }
        self.known_cold.extend(other.known_cold);
    }

    pub fn cold_symbols(&self) -> impl Iterator<Item = &str> {
        self.known_cold.iter().filter_map(|datum| match datum {
            Datum::Symbol(name) => Some(name.as_str()),
            Datum::Literal(_) => None,
        })
    }

    pub fn cold_literals(&self) -> impl Iterator<Item = u64> {
        self.known_cold.iter().filter_map(|datum| match datum {
            Datum::Symbol(_) => None,
            Datum::Literal(hash) => Some(*hash),
        })
    }
}
