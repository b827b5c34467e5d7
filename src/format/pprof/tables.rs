//! The tables of a profile as the file has them. They refer to each other, in any order.

use std::io::{BufReader, Read};
use std::sync::Arc;

use indexmap::{IndexMap, IndexSet};
use prost::Message;
use rustc_hash::FxBuildHasher;

use super::fields::{self, FieldReader, WireField, WireValue};
use super::messages::{
    FunctionMessage, LabelMessage, LocationMessage, MappingMessage, SampleMessage, ValueType,
};
use crate::base::ragged::{Ragged, RaggedSet};
use crate::format::error::FormatError;
use crate::format::limits;
use crate::format::text::{self, BUFFER_SIZE, StreamError};

const MAX_SAMPLE_TYPES: u64 = 32;

/// A message, and the byte at which it begins.
pub type AtOffset<T> = (usize, T);

#[derive(Default)]
pub struct ProfileTables {
    pub sample_types: Vec<AtOffset<ValueType>>,
    /// Indexes into `used_locations`.
    pub stacks: Ragged<u32>,
    pub values: Ragged<u64>,
    pub sample_offsets: Vec<usize>,
    /// For each sample, an index into `label_sets`.
    pub sample_labels: Vec<u32>,
    pub label_sets: RaggedSet<LabelMessage>,
    /// The ids that the samples name.
    pub used_locations: IndexSet<u64, FxBuildHasher>,
    pub mappings: IndexMap<u64, AtOffset<MappingMessage>>,
    pub locations: IndexMap<u64, AtOffset<LocationMessage>>,
    pub functions: IndexMap<u64, AtOffset<FunctionMessage>>,
    pub strings: Vec<Arc<str>>,
    pub drop_frames: u64,
    pub keep_frames: u64,
    pub time: u64,
    pub duration: u64,
    pub period_type: ValueType,
    pub period: u64,
    pub default_sample_type: u64,
    /// The place, if the compressed stream ends early.
    pub cut_at: Option<String>,
    name_bytes: usize,
    lines: usize,
    labels: usize,
    /// The last sample, whose memory serves the next.
    sample: SampleMessage,
}

impl ProfileTables {
    pub fn read(source: &mut dyn Read) -> Result<Self, StreamError> {
        let mut tables = Self::default();
        let mut fields = FieldReader::new(BufReader::with_capacity(BUFFER_SIZE, source));
        loop {
            match fields.next() {
                Ok(Some(field)) => tables.add(field).map_err(StreamError::Format)?,
                Ok(None) => return Ok(tables),
                // Profilers compress as they write, so a kill always shows in this way.
                Err(StreamError::Io(error)) if text::is_early_end(&error) => {
                    tables.cut_at = Some(format!("byte {} of its content", fields.offset));
                    return Ok(tables);
                }
                Err(error) => return Err(error),
            }
        }
    }

    fn add(&mut self, WireField { tag, offset, value }: WireField<'_>) -> Result<(), FormatError> {
        match (tag, value) {
            (_, WireValue::Bytes(bytes)) => return self.add_message(tag, offset, bytes),
            (fields::DROP_FRAMES, WireValue::Number(pattern)) => self.drop_frames = pattern,
            (fields::KEEP_FRAMES, WireValue::Number(pattern)) => self.keep_frames = pattern,
            (fields::TIME, WireValue::Number(time)) => self.time = time,
            (fields::DURATION, WireValue::Number(duration)) => self.duration = duration,
            (fields::PERIOD, WireValue::Number(period)) => self.period = period,
            (fields::DEFAULT_SAMPLE_TYPE, WireValue::Number(name)) => {
                self.default_sample_type = name
            }
            _ => {}
        }
        Ok(())
    }

    fn add_message(&mut self, tag: u64, offset: usize, bytes: &[u8]) -> Result<(), FormatError> {
        match tag {
            fields::SAMPLE_TYPE => {
                self.sample_types.push((offset, decode(offset, bytes)?));
                check_sample_types(self.sample_types.len())
            }
            fields::SAMPLE => self.add_sample(offset, bytes),
            fields::MAPPING => {
                let mapping: MappingMessage = decode(offset, bytes)?;
                insert(&mut self.mappings, mapping.id, (offset, mapping))?;
                limits::MODULES.check(self.mappings.len())
            }
            fields::LOCATION => {
                let location: LocationMessage = decode(offset, bytes)?;
                self.lines += location.lines.len();
                limits::INLINE_DEPTH.check(location.lines.len())?;
                limits::NAMED_FRAMES.check(self.lines)?;
                insert(&mut self.locations, location.id, (offset, location))?;
                limits::LOCATIONS.check(self.locations.len())
            }
            fields::FUNCTION => {
                let function: FunctionMessage = decode(offset, bytes)?;
                insert(&mut self.functions, function.id, (offset, function))?;
                limits::NAMES.check(self.functions.len())
            }
            fields::STRING => {
                if self.strings.is_empty() && !bytes.is_empty() {
                    return Err(FormatError::damaged(
                        offset,
                        "the first string is not the empty one",
                    ));
                }
                self.name_bytes += bytes.len();
                self.strings.push(String::from_utf8_lossy(bytes).into());
                limits::NAME_BYTES.check(self.name_bytes)?;
                limits::NAMES.check(self.strings.len())
            }
            fields::PERIOD_TYPE => {
                self.period_type = decode(offset, bytes)?;
                Ok(())
            }
            _ => Ok(()),
        }
    }

    fn add_sample(&mut self, offset: usize, bytes: &[u8]) -> Result<(), FormatError> {
        let sample = &mut self.sample;
        sample.clear();
        sample.merge(bytes).map_err(|error| FormatError::damaged(offset, error.to_string()))?;
        check_sample_types(sample.values.len())?;
        let index = |id: &u64| self.used_locations.insert_full(*id).0 as u32;
        let stack = Vec::from_iter(sample.locations.iter().map(index));
        limits::LOCATIONS.check(self.used_locations.len())?;
        limits::push_stack(&mut self.stacks, &stack)?;
        self.values.push(sample.values.iter().copied());
        self.sample_offsets.push(offset);

        let known_sets = self.label_sets.len();
        self.sample_labels.push(self.label_sets.intern(&sample.labels));
        if self.label_sets.len() > known_sets {
            self.labels += sample.labels.len();
        }
        limits::LABELS.check(self.labels)
    }

    /// Fails unless the sample has a value for each sample type.
    pub fn values_of(&self, sample: usize) -> Result<&[u64], FormatError> {
        let (values, types) = (&self.values[sample], self.sample_types.len());
        if values.len() != types {
            let problem = format!("a sample has {} values, for {types} sample types", values.len());
            return Err(FormatError::damaged(self.sample_offsets[sample], problem));
        }
        Ok(values)
    }

    /// Fails if this value of the sample is negative.
    pub fn check_sign(&self, sample: usize, value: u64) -> Result<(), FormatError> {
        if value.cast_signed() >= 0 {
            return Ok(());
        }
        let offset = self.sample_offsets[sample];
        Err(FormatError::Unsupported {
            found: format!("a difference of profiles, with a negative amount at byte {offset}"),
            hint: "ingest the two profiles themselves, and compare them with `diff`",
        })
    }

    /// A string that says what the profile is. It is empty if the file lacks it.
    pub fn text(&self, index: u64) -> &str {
        self.strings.get(index as usize).map_or("", |text| text)
    }

    pub fn has_go_source(&self) -> bool {
        self.functions.values().any(|(_, function)| self.text(function.file).ends_with(".go"))
    }

    /// A string that the message at `offset` names. It is empty if the file was cut before it.
    pub fn string(&self, offset: usize, index: u64) -> Result<Arc<str>, FormatError> {
        let found = self.strings.get(index as usize);
        Ok(self.require(found, offset, "string", index)?.cloned().unwrap_or_default())
    }

    /// Only a file that was cut short may refer to something that it does not have.
    pub fn require<T>(
        &self,
        found: Option<T>,
        offset: usize,
        what: &str,
        id: u64,
    ) -> Result<Option<T>, FormatError> {
        if found.is_none() && self.cut_at.is_none() {
            let problem = format!("a record refers to {what} {id}, which the file does not have");
            return Err(FormatError::damaged(offset, problem));
        }
        Ok(found)
    }
}

fn check_sample_types(count: usize) -> Result<(), FormatError> {
    FormatError::check_limit("the number of sample types", count as u64, MAX_SAMPLE_TYPES)
}

fn decode<T: Message + Default>(offset: usize, bytes: &[u8]) -> Result<T, FormatError> {
    T::decode(bytes).map_err(|error| FormatError::damaged(offset, error.to_string()))
}

fn insert<T>(
    table: &mut IndexMap<u64, AtOffset<T>>,
    id: u64,
    message: AtOffset<T>,
) -> Result<(), FormatError> {
    let offset = message.0;
    if id == 0 || table.insert(id, message).is_some() {
        return Err(FormatError::damaged(offset, format!("the id {id} is 0 or is used twice")));
    }
    Ok(())
}
