//! Numbers as bytes that compare as the numbers do, so that the shuffle can sort a group's values.
//!
//! The bytes are a sign bit, the length of the whole part, and the digits; all inverted if negative.

use crate::decimal::Decimal;

const NOT_NEGATIVE: u32 = 1 << 31;

pub fn encode(number: &Decimal, out: &mut Vec<u8>) {
    let start = out.len();
    out.extend([0; 4]);
    number.clone().trimmed().write(out);
    let digits = &out[start + 4..];
    let negative = digits[0] == b'-';
    let whole = digits.iter().take_while(|&&byte| byte != b'.').count();
    out[start..start + 4].copy_from_slice(&(NOT_NEGATIVE | whole as u32).to_be_bytes());
    if negative {
        // The end must invert too: -1 follows -1.5.
        out.push(b' ');
        out[start..].iter_mut().for_each(|byte| *byte = !*byte);
    }
}

pub fn decode(bytes: &[u8]) -> Decimal {
    let inversion = if bytes[0] < 0x80 { 0xff } else { 0 };
    let text: Vec<u8> = bytes[4..].iter().map(|byte| byte ^ inversion).collect();
    Decimal::parse_unlimited(&text).expect("encode wrote a number")
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #[test]
        fn bytes_compare_and_read_back_as_the_numbers(texts in prop::array::uniform2("-?[019]{1,3}(\\.[019]{0,3})?(e-?[0-9]{1,2})?")) {
            let numbers = texts.map(|text| Decimal::parse(text.as_bytes()).unwrap());
            let mut bytes = [Vec::new(), Vec::new()];
            numbers.iter().zip(&mut bytes).for_each(|(number, bytes)| encode(number, bytes));
            prop_assert_eq!(bytes[0].cmp(&bytes[1]), numbers[0].cmp(&numbers[1]));
            prop_assert_eq!(&decode(&bytes[0]), &numbers[0]);
        }
    }
}
