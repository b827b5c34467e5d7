//! The tag that ends a function's name if another symbol demangles alike, as in `f() #1f03b2c4`.

pub const TAG_MARK: &str = " #";
pub const TAG_DIGITS: usize = 8;

pub fn without_tag(name: &str) -> &str {
    let is_tag =
        |tag: &str| tag.len() == TAG_DIGITS && tag.bytes().all(|digit| digit.is_ascii_hexdigit());
    match name.rsplit_once(TAG_MARK) {
        Some((plain, tag)) if is_tag(tag) => plain,
        _ => name,
    }
}
