//! A list of MIBs that spends memory only on the fields of interest.

use super::mib::{Field, FieldSet, Mib};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct MibList {
    fields: FieldSet,
    /// Which of those fields each MIB has.
    present: Vec<FieldSet>,
    /// One row for each MIB, with a value for each of `fields`.
    values: Vec<u64>,
}

impl MibList {
    pub fn new(fields: FieldSet) -> Self {
        Self { fields, present: Vec::new(), values: Vec::new() }
    }

    pub fn reserve(&mut self, count: usize) {
        self.present.reserve(count);
        self.values.reserve(count * self.fields.len());
    }

    pub fn len(&self) -> usize {
        self.present.len()
    }

    pub fn fields(&self) -> FieldSet {
        self.fields
    }

    /// The fields that at least one MIB has.
    pub fn fields_present(&self) -> FieldSet {
        self.present.iter().copied().fold(FieldSet::default(), FieldSet::union)
    }

    /// Removes `fields` from each MIB that lacks any of `needed`, and returns the number of such
    /// MIBs.
    pub fn remove_unless(&mut self, needed: FieldSet, fields: FieldSet) -> u64 {
        let mut lacking = 0;
        for present in &mut self.present {
            if present.intersection(needed) != needed {
                *present = present.without(fields);
                lacking += 1;
            }
        }
        lacking
    }

    /// Returns its index.
    pub fn push(&mut self, mib: &Mib) -> usize {
        self.present.push(mib.fields().intersection(self.fields));
        self.values.extend(self.fields.iter().map(|field| mib.or_zero(field)));
        self.present.len() - 1
    }

    fn row(&self, index: usize) -> &[u64] {
        &self.values[index * self.fields.len()..][..self.fields.len()]
    }

    /// Each field's value, or 0 if it is absent.
    pub fn values(&self, index: usize) -> impl Iterator<Item = (Field, u64)> {
        let present = self.present[index];
        self.fields
            .iter()
            .zip(self.row(index))
            .map(move |(field, value)| (field, if present.contains(field) { *value } else { 0 }))
    }

    pub fn get(&self, index: usize) -> Mib {
        let mut mib = Mib::default();
        for (field, value) in self.values(index) {
            if self.present[index].contains(field) {
                mib.set(field, value);
            }
        }
        mib
    }

    pub fn set(&mut self, index: usize, mib: &Mib) {
        self.present[index] = mib.fields().intersection(self.fields);
        let values = &mut self.values[index * self.fields.len()..];
        for (field, value) in self.fields.iter().zip(values) {
            *value = mib.or_zero(field);
        }
    }

    pub fn merge_into(&mut self, index: usize, later: &Mib) {
        // A short cut for the usual case, in which every field is a sum. Summing a long history
        // spends most of its time here.
        if [self.fields, self.present[index], later.fields()] == [FieldSet::ESSENTIAL; 3] {
            let sums = &mut self.values[index * self.fields.len()..];
            for (field, sum) in self.fields.iter().zip(sums) {
                *sum = sum.saturating_add(later.or_zero(field));
            }
            return;
        }
        let mut mib = self.get(index);
        mib.merge(later);
        self.set(index, &mib);
    }

    /// A list of the MIBs at these indexes, in this order.
    pub fn gather(&self, indexes: impl ExactSizeIterator<Item = usize> + Clone) -> Self {
        let mut values = Vec::with_capacity(indexes.len() * self.fields.len());
        for index in indexes.clone() {
            values.extend_from_slice(self.row(index));
        }
        Self {
            fields: self.fields,
            present: indexes.map(|index| self.present[index]).collect(),
            values,
        }
    }

    /// Applies [`Mib::fit_to_file`], and returns how many it changed.
    pub fn fit_to_file(&mut self) -> u64 {
        let is_too_wide =
            |index: &usize| self.values(*index).any(|(field, value)| value > field.max_in_file());
        let too_wide: Vec<usize> = (0..self.present.len()).filter(is_too_wide).collect();
        for &index in &too_wide {
            let mut mib = self.get(index);
            mib.fit_to_file();
            self.set(index, &mib);
        }
        too_wide.len() as u64
    }
}
