//! The messages of `profile.proto`, with only the fields that are read or written.
//!
//! A name, file or unit is an index into the table of strings.

use prost::Message;

/// For writing. The reader takes a profile's fields one by one.
#[derive(Message)]
pub struct ProfileMessage {
    #[prost(message, repeated, tag = 1)]
    pub sample_types: Vec<ValueType>,
    #[prost(message, repeated, tag = 2)]
    pub samples: Vec<SampleMessage>,
    #[prost(message, repeated, tag = 3)]
    pub mappings: Vec<MappingMessage>,
    #[prost(message, repeated, tag = 4)]
    pub locations: Vec<LocationMessage>,
    #[prost(message, repeated, tag = 5)]
    pub functions: Vec<FunctionMessage>,
    #[prost(string, repeated, tag = 6)]
    pub strings: Vec<String>,
    #[prost(uint64, tag = 14)]
    pub default_sample_type: u64,
}

#[derive(Message)]
pub struct ValueType {
    #[prost(uint64, tag = 1)]
    pub name: u64,
    #[prost(uint64, tag = 2)]
    pub unit: u64,
}

#[derive(Message)]
pub struct SampleMessage {
    #[prost(uint64, repeated, tag = 1)]
    pub locations: Vec<u64>,
    /// Signed in the format, so the highest bit marks a negative value.
    #[prost(uint64, repeated, tag = 2)]
    pub values: Vec<u64>,
    #[prost(message, repeated, tag = 3)]
    pub labels: Vec<LabelMessage>,
}

/// It has a text or a number.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Message)]
pub struct LabelMessage {
    #[prost(uint64, tag = 1)]
    pub key: u64,
    #[prost(uint64, tag = 2)]
    pub text: u64,
    #[prost(int64, tag = 3)]
    pub number: i64,
    #[prost(uint64, tag = 4)]
    pub unit: u64,
}

#[derive(Message)]
pub struct MappingMessage {
    #[prost(uint64, tag = 1)]
    pub id: u64,
    #[prost(uint64, tag = 2)]
    pub start: u64,
    #[prost(uint64, tag = 3)]
    pub end: u64,
    #[prost(uint64, tag = 4)]
    pub file_offset: u64,
    #[prost(uint64, tag = 5)]
    pub file: u64,
    #[prost(uint64, tag = 6)]
    pub build_id: u64,
    #[prost(bool, tag = 7)]
    pub has_functions: bool,
    #[prost(bool, tag = 10)]
    pub has_inline_frames: bool,
}

#[derive(Message)]
pub struct LocationMessage {
    #[prost(uint64, tag = 1)]
    pub id: u64,
    #[prost(uint64, tag = 2)]
    pub mapping: u64,
    #[prost(uint64, tag = 3)]
    pub address: u64,
    #[prost(message, repeated, tag = 4)]
    pub lines: Vec<LineMessage>,
}

#[derive(Message)]
pub struct LineMessage {
    #[prost(uint64, tag = 1)]
    pub function: u64,
    #[prost(uint32, tag = 2)]
    pub line: u32,
    #[prost(uint32, tag = 3)]
    pub column: u32,
}

#[derive(Message)]
pub struct FunctionMessage {
    #[prost(uint64, tag = 1)]
    pub id: u64,
    #[prost(uint64, tag = 2)]
    pub name: u64,
    #[prost(uint64, tag = 3)]
    pub symbol: u64,
    #[prost(uint64, tag = 4)]
    pub file: u64,
    #[prost(uint32, tag = 5)]
    pub start_line: u32,
}
