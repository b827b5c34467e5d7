//! How questions name the tags of samples.

use super::amounts::Tags;

/// A key and a value.
pub type Tag = (String, String);

/// What samples that lack a key have for its value.
const NO_TAG: &str = "[none]";

pub fn tag_value<'a>(tags: &'a Tags, key: &str) -> &'a str {
    tags.get(key).map_or(NO_TAG, String::as_str)
}
