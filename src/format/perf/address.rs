//! Addresses as a script prints them: in hexadecimal, and perhaps after a build id.

#[derive(Clone, Copy, Debug)]
pub struct PrintedAddress<'a> {
    /// The digits before the colon of `BUILDID:0xADDRESS`. Empty for a bare address.
    pub build_id: &'a [u8],
    pub value: u64,
}

/// A [`PrintedAddress`] address that has outlived its line.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Address {
    /// The file that its build id stands for, as an index into the trace's files.
    pub file: Option<u32>,
    pub value: u64,
}

/// `0xADDRESS` or `BUILDID:0xADDRESS`, and what follows it.
#[inline]
pub fn in_record(text: &[u8]) -> Option<(PrintedAddress<'_>, &[u8])> {
    let (build_id, text) = if text.starts_with(b"0x") { (&[][..], text) } else { split_id(text) };
    let (value, rest) = hexadecimal(text.strip_prefix(b"0x")?)?;
    Some((PrintedAddress { build_id, value }, rest))
}

/// Like [`in_record`], but in a stack the `0x` may be left out.
pub fn in_stack(text: &[u8]) -> Option<(PrintedAddress<'_>, &[u8])> {
    let (build_id, text) = split_id(text);
    let (value, rest) = hexadecimal(text.strip_prefix(b"0x").unwrap_or(text))?;
    Some((PrintedAddress { build_id, value }, rest))
}

fn split_id(text: &[u8]) -> (&[u8], &[u8]) {
    let length = text.iter().take_while(|byte| byte.is_ascii_hexdigit()).count();
    match text.split_at(length) {
        (id, [b':', rest @ ..]) if length > 0 => (id, rest),
        _ => (&[], text),
    }
}

/// The number at the start of `text`, and what follows it.
#[inline]
pub fn hexadecimal(text: &[u8]) -> Option<(u64, &[u8])> {
    let mut window = [0; 16];
    match text.first_chunk() {
        Some(chunk) => window = *chunk,
        None => window[..text.len()].copy_from_slice(text),
    }
    let bytes = u128::from_be_bytes(window);
    let (high, high_digits) = eight_digits((bytes >> 64) as u64);
    let (low, low_digits) = eight_digits(bytes as u64);
    let length = if high_digits < 8 { high_digits } else { 8 + low_digits };
    if length == 0 {
        return None;
    }
    let all_sixteen = (high << 32) | low;
    Some((all_sixteen >> (64 - 4 * length), &text[length as usize..]))
}

/// Has a 1 in each of its bytes, so that a product with it repeats a byte eight times.
const EACH: u64 = u64::MAX / 255;

/// Sets the top bit of each ASCII byte that is in `first..=last`. The other bits mean nothing.
#[inline]
fn within(bytes: u64, first: u8, last: u8) -> u64 {
    let at_least_first = bytes + EACH * u64::from(0x80 - first);
    let past_last = bytes + EACH * u64::from(0x7F - last);
    at_least_first & !past_last
}

/// Reads eight bytes at once, which is most of the reader's speed. Returns their value as digits,
/// and how many of the first really are digits.
#[inline]
fn eight_digits(bytes: u64) -> (u64, u32) {
    let ascii = bytes & (EACH * 0x7F);
    let lower_case = ascii | (EACH * 0x20);
    let are_digits = (within(ascii, b'0', b'9') | within(lower_case, b'a', b'f')) & !bytes;
    let digit_count = (!are_digits & (EACH * 0x80)).leading_zeros() / 8;

    // The low four bits of a digit are its value. A letter has bit 6 set, and is worth 9 more.
    let are_letters = (bytes >> 6) & EACH;
    let digits = ((bytes & (EACH * 0x0F)) + 9 * are_letters) & (EACH * 0x0F);
    let pairs = ((digits >> 4) | digits) & 0x00FF_00FF_00FF_00FF;
    let fours = ((pairs >> 8) | pairs) & 0x0000_FFFF_0000_FFFF;
    let value = ((fours >> 16) | fours) & 0xFFFF_FFFF;
    (value, digit_count)
}

#[cfg(test)]
mod tests {
    #[test]
    fn hexadecimal_agrees_with_the_standard_library() {
        let mut random = fastrand::Rng::with_seed(16);
        for _ in 0..20_000 {
            let mut text = format!("{:x}", random.u64(..) >> random.u32(..64)).into_bytes();
            text.extend([random.u8(..), random.u8(..)]);
            let length = text.iter().take(16).take_while(|byte| byte.is_ascii_hexdigit()).count();
            let value = u64::from_str_radix(str::from_utf8(&text[..length]).unwrap(), 16).unwrap();
            assert_eq!(super::hexadecimal(&text), Some((value, &text[length..])));
        }
        assert_eq!(super::hexadecimal(b"g1"), None);
    }
}
