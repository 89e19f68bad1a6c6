//! Changes of case as the locale C.UTF-8 makes them: always one character for one, so `ß` has no capital.

pub fn lower(char: char) -> char {
    char.to_lowercase().next().unwrap_or(char)
}

pub fn upper(char: char) -> char {
    let mut upper = char.to_uppercase();
    if upper.len() == 1 {
        return upper.next().unwrap_or(char);
    }
    // Of the letters whose full mapping is longer, only Greek vowels with an iota below also have a simple one.
    let code = match char as u32 {
        code @ 0x1F80..=0x1FAF => code | 8,
        code @ (0x1FB3 | 0x1FC3 | 0x1FF3) => code + 9,
        code => code,
    };
    char::from_u32(code).unwrap_or(char)
}
