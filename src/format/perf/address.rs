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

/// The value of each byte that is a hexadecimal digit. Most of a trace is such digits, and a
/// lookup is quicker than testing their ranges.
const DIGITS: [Option<u8>; 256] = {
    let mut digits = [None; 256];
    let mut value = 0;
    while value < 16 {
        let digit = b"0123456789abcdef"[value as usize];
        digits[digit as usize] = Some(value);
        digits[digit.to_ascii_uppercase() as usize] = Some(value);
        value += 1;
    }
    digits
};

/// The number of up to 16 digits at the start of `text`, and what follows it.
#[inline]
pub fn hexadecimal(text: &[u8]) -> Option<(u64, &[u8])> {
    let (mut number, mut length) = (0, 0);
    for digit in text.iter().take(16).map_while(|byte| DIGITS[usize::from(*byte)]) {
        number = number << 4 | u64::from(digit);
        length += 1;
    }
    (length > 0).then(|| (number, &text[length..]))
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
