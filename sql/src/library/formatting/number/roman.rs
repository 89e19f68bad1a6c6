//! Roman numerals, from 1 to 3999.

const NUMERALS: [(i64, &str); 13] = [
    (1000, "M"),
    (900, "CM"),
    (500, "D"),
    (400, "CD"),
    (100, "C"),
    (90, "XC"),
    (50, "L"),
    (40, "XL"),
    (10, "X"),
    (9, "IX"),
    (5, "V"),
    (4, "IV"),
    (1, "I"),
];

/// The length of the longest, MMMDCCCLXXXVIII.
pub(super) const WIDTH: usize = 15;

pub(super) fn write(mut value: i64) -> Option<String> {
    (1..4000).contains(&value).then(|| {
        let mut text = String::new();
        for (worth, numeral) in NUMERALS {
            text.extend(std::iter::repeat_n(numeral, (value / worth) as usize));
            value %= worth;
        }
        text
    })
}

/// Takes a numeral, which must be spelled as [`write`] spells it.
pub(super) fn take(text: &mut &str) -> Option<i64> {
    let trimmed = text.trim_ascii_start();
    let len = trimmed.bytes().take(WIDTH).take_while(|byte| b"IVXLCDM".contains(&byte.to_ascii_uppercase())).count();
    let (numeral, rest) = trimmed.split_at(len);
    let (mut unread, mut value) = (numeral, 0);
    for (worth, part) in NUMERALS {
        while crate::library::formatting::take_word(&mut unread, [part]).is_some() {
            value += worth;
        }
    }
    *text = rest;
    write(value)?.eq_ignore_ascii_case(numeral).then_some(value)
}
