//! The patterns of a date and time template.

use crate::library::formatting::{Case, take_keyword, take_literal};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Pattern {
    Era {
        dots: bool,
    },
    Century,
    /// The last so many digits, or all of them for 4.
    Year {
        digits: u8,
        iso: bool,
    },
    YearWithComma,
    Quarter,
    Month,
    MonthName {
        whole: bool,
    },
    RomanMonth,
    Week {
        iso: bool,
    },
    WeekOfMonth,
    DayOfYear {
        iso: bool,
    },
    Day,
    Weekday {
        iso: bool,
    },
    DayName {
        whole: bool,
    },
    Julian,
    Meridiem {
        dots: bool,
    },
    Hour12,
    Hour24,
    Minute,
    Second,
    SecondOfDay,
    Millisecond,
    Microsecond,
    Fraction {
        digits: u8,
    },
    ZoneName,
    Offset,
    OffsetHours,
    OffsetMinutes,
    /// `FX`: from here on, spaces in the input count.
    Exact,
}

use Pattern::*;

/// A keyword comes before any that is a prefix of it.
const KEYWORDS: &[(&str, Pattern)] = &[
    ("A.D.", Era { dots: true }),
    ("A.M.", Meridiem { dots: true }),
    ("AD", Era { dots: false }),
    ("AM", Meridiem { dots: false }),
    ("B.C.", Era { dots: true }),
    ("BC", Era { dots: false }),
    ("CC", Century),
    ("DAY", DayName { whole: true }),
    ("DDD", DayOfYear { iso: false }),
    ("DD", Day),
    ("DY", DayName { whole: false }),
    ("D", Weekday { iso: false }),
    ("FF1", Fraction { digits: 1 }),
    ("FF2", Fraction { digits: 2 }),
    ("FF3", Fraction { digits: 3 }),
    ("FF4", Fraction { digits: 4 }),
    ("FF5", Fraction { digits: 5 }),
    ("FF6", Fraction { digits: 6 }),
    ("FX", Exact),
    ("HH24", Hour24),
    ("HH12", Hour12),
    ("HH", Hour12),
    ("IDDD", DayOfYear { iso: true }),
    ("ID", Weekday { iso: true }),
    ("IW", Week { iso: true }),
    ("IYYY", Year { digits: 4, iso: true }),
    ("IYY", Year { digits: 3, iso: true }),
    ("IY", Year { digits: 2, iso: true }),
    ("I", Year { digits: 1, iso: true }),
    ("J", Julian),
    ("MI", Minute),
    ("MM", Month),
    ("MONTH", MonthName { whole: true }),
    ("MON", MonthName { whole: false }),
    ("MS", Millisecond),
    ("OF", Offset),
    ("P.M.", Meridiem { dots: true }),
    ("PM", Meridiem { dots: false }),
    ("Q", Quarter),
    ("RM", RomanMonth),
    ("SSSSS", SecondOfDay),
    ("SSSS", SecondOfDay),
    ("SS", Second),
    ("TZH", OffsetHours),
    ("TZM", OffsetMinutes),
    ("TZ", ZoneName),
    ("US", Microsecond),
    ("WW", Week { iso: false }),
    ("W", WeekOfMonth),
    ("Y,YYY", YearWithComma),
    ("YYYY", Year { digits: 4, iso: false }),
    ("YYY", Year { digits: 3, iso: false }),
    ("YY", Year { digits: 2, iso: false }),
    ("Y", Year { digits: 1, iso: false }),
];

pub(super) const ROMAN_MONTHS: [&str; 12] = ["I", "II", "III", "IV", "V", "VI", "VII", "VIII", "IX", "X", "XI", "XII"];

impl Pattern {
    /// Whether it is read as digits, so that a number before it must have its full width.
    pub fn is_digits(self) -> bool {
        !self.is_name()
            && !matches!(self, Era { .. } | Meridiem { .. } | RomanMonth | ZoneName | Offset | OffsetHours | Exact)
    }

    fn is_name(self) -> bool {
        matches!(self, MonthName { .. } | DayName { .. })
    }

    /// Whether it belongs to the ISO week calendar or the Gregorian, which do not mix.
    pub fn is_iso(self) -> Option<bool> {
        match self {
            Year { iso, .. } | Week { iso } | DayOfYear { iso } | Weekday { iso } => Some(iso),
            YearWithComma | Month | MonthName { .. } | RomanMonth | WeekOfMonth | Day => Some(false),
            _ => None,
        }
    }
}

pub(super) struct Field {
    pub pattern: Pattern,
    pub keyword: &'static str,
    pub case: Case,
    /// `FM`, or `TM` before a name.
    pub unpadded: bool,
    /// `TH` or `th`.
    pub ordinal: Option<Case>,
}

pub(super) enum Node {
    Field(Field),
    /// A space or a punctuation mark outside quotes. In input, any one stands for any other.
    Separator(u8),
    Literal(char),
}

pub(super) fn is_separator(c: char) -> bool {
    c.is_ascii_punctuation() || is_space(c)
}

pub(super) fn is_space(c: char) -> bool {
    matches!(c, ' ' | '\t'..='\r')
}

pub(super) fn parse(mut template: &str) -> Vec<Node> {
    let (template, mut nodes) = (&mut template, Vec::new());
    while !template.is_empty() {
        let fill_mode = take_keyword(template, "FM").is_some();
        let translated = !fill_mode && take_keyword(template, "TM").is_some();
        if let Some((keyword, pattern, case)) = take_pattern(template) {
            let ordinal = take_keyword(template, "TH");
            // PostgreSQL takes `SP` and does nothing with it.
            if ordinal.is_none() {
                *template = template.strip_prefix("SP").unwrap_or(template);
            }
            let unpadded = fill_mode || translated && pattern.is_name();
            nodes.push(Node::Field(Field { pattern, keyword, case, unpadded, ordinal }));
        } else {
            let quoted = template.starts_with('"');
            let node = |c| if !quoted && is_separator(c) { Node::Separator(c as u8) } else { Node::Literal(c) };
            nodes.extend(take_literal(template).chars().map(node));
        }
    }
    nodes
}

fn take_pattern(template: &mut &str) -> Option<(&'static str, Pattern, Case)> {
    KEYWORDS.iter().find_map(|&(keyword, pattern)| {
        let capitalized = Case::Capitalized.apply(keyword);
        if pattern.is_name() && capitalized.eq(template.bytes().take(keyword.len())) {
            *template = &template[keyword.len()..];
            return Some((keyword, pattern, Case::Capitalized));
        }
        Some((keyword, pattern, take_keyword(template, keyword)?))
    })
}
