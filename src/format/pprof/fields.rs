//! Splits a profile into its top-level fields, so that each is checked against the limits before it
//! is decoded, and damage has a place.

use std::io::{BufRead, Read};

use prost::Message;

use super::messages::ValueType;
use crate::format::error::FormatError;
use crate::format::limits;
use crate::format::text::StreamError;

pub const SAMPLE_TYPE: u64 = 1;
pub const SAMPLE: u64 = 2;
pub const MAPPING: u64 = 3;
pub const LOCATION: u64 = 4;
pub const FUNCTION: u64 = 5;
pub const STRING: u64 = 6;
pub const DROP_FRAMES: u64 = 7;
pub const KEEP_FRAMES: u64 = 8;
pub const TIME: u64 = 9;
pub const DURATION: u64 = 10;
pub const PERIOD_TYPE: u64 = 11;
pub const PERIOD: u64 = 12;
pub const DEFAULT_SAMPLE_TYPE: u64 = 14;

const WIRE_NUMBER: u64 = 0;
const WIRE_BYTES: u64 = 2;

pub enum WireValue<'a> {
    Number(u64),
    Bytes(&'a [u8]),
}

pub struct WireField<'a> {
    pub tag: u64,
    pub offset: usize,
    pub value: WireValue<'a>,
}

pub struct FieldReader<R> {
    source: R,
    pub offset: usize,
    bytes: Vec<u8>,
}

impl<R: BufRead> FieldReader<R> {
    pub fn new(source: R) -> Self {
        Self { source, offset: 0, bytes: Vec::new() }
    }

    pub fn next(&mut self) -> Result<Option<WireField<'_>>, StreamError> {
        if self.source.fill_buf().map_err(StreamError::Io)?.is_empty() {
            return Ok(None);
        }
        let offset = self.offset;
        let key = self.number()?;
        let tag = key >> 3;
        let holds_bytes = matches!(tag, SAMPLE_TYPE..=STRING | PERIOD_TYPE);
        let holds_number = matches!(tag, TIME | DURATION | PERIOD | DEFAULT_SAMPLE_TYPE);
        let value = match key & 7 {
            WIRE_NUMBER if tag > 0 && !holds_bytes => WireValue::Number(self.number()?),
            WIRE_BYTES if tag > 0 && !holds_number => {
                let length = self.number()?;
                WireValue::Bytes(self.take(length as usize)?)
            }
            wire => {
                let problem = format!("a profile has no field {tag} of wire type {wire}");
                return Err(FormatError::damaged(offset, problem).into());
            }
        };
        Ok(Some(WireField { tag, offset, value }))
    }

    fn number(&mut self) -> Result<u64, StreamError> {
        let offset = self.offset;
        let mut number = 0;
        for shift in (0..u64::BITS).step_by(7) {
            let byte = self.take(1)?[0];
            number |= u64::from(byte & 0x7F) << shift;
            if byte < 0x80 {
                return Ok(number);
            }
        }
        Err(FormatError::damaged(offset, "a number does not fit in 64 bits").into())
    }

    fn take(&mut self, length: usize) -> Result<&[u8], StreamError> {
        let offset = self.offset;
        limits::RECORD_BYTES.check(length).map_err(|limit| {
            StreamError::Format(FormatError::damaged(offset, limit.to_string()))
        })?;
        self.bytes.clear();
        let mut field = self.source.by_ref().take(length as u64);
        let available = field.read_to_end(&mut self.bytes).map_err(StreamError::Io)?;
        if available < length {
            let needed = length as u128;
            return Err(
                FormatError::Truncated { what: "a field", offset, needed, available }.into()
            );
        }
        self.offset += length;
        Ok(&self.bytes)
    }
}

/// The format has no magic number. So it is recognized by a few valid fields with a sample type
/// among them, or by many, since a writer may put the sample types after megabytes of strings.
pub fn opens_like_a_profile(head: &[u8]) -> bool {
    const FEW_FIELDS: usize = 3;
    const MANY_FIELDS: usize = 100;
    let mut fields = FieldReader::new(head);
    let mut count = 0;
    let mut has_sample_type = false;
    let mut has_empty_string = false;
    while let Ok(Some(WireField { tag, value, .. })) = fields.next() {
        count += 1;
        match (tag, value) {
            (SAMPLE_TYPE, WireValue::Bytes(bytes)) => {
                if !ValueType::decode(bytes).is_ok_and(|found| found.name > 0) {
                    return false;
                }
                has_sample_type = true;
            }
            (STRING, WireValue::Bytes([])) => has_empty_string = true,
            _ => {}
        }
        if (has_sample_type && count >= FEW_FIELDS) || (has_empty_string && count >= MANY_FIELDS) {
            return true;
        }
    }
    false
}
