//! Tells a table's titles and header from its data, and names its columns.

use hashbrown::HashSet;

use crate::formats::text::seen::Seen;

/// How many rows may lie above the header.
const TITLES_MAX: usize = 30;

/// A number in this range may name a column.
const YEARS: std::ops::RangeInclusive<i64> = 1800..=2200;

/// One of the first rows of a file that are not blank.
pub struct Row {
    pub start: usize,
    pub next: usize,
    pub follows_blank: bool,
    /// Whether a space follows a separator, as it does in prose.
    pub has_padding: bool,
    pub cells: Vec<Value>,
}

pub struct Value {
    pub text: String,
    /// `NOTHING` if it is empty.
    pub seen: Seen,
}

impl Value {
    /// Whether it is a number, a code of digits, a date or a truth value.
    pub fn is_data(&self) -> bool {
        let is_code = !self.text.is_empty() && self.text.bytes().all(|byte| byte.is_ascii_digit());
        is_code || self.seen.without(Seen::TEXT | Seen::NOT_FINITE) != Seen::NOTHING
    }

    fn is_year(&self) -> bool {
        self.text.parse().is_ok_and(|number| YEARS.contains(&number))
    }
}

impl Row {
    fn filled(&self) -> usize {
        self.cells.iter().filter(|cell| !cell.text.is_empty()).count()
    }
}

/// The values of one column that are not empty.
fn column(rows: &[Row], position: usize) -> impl Iterator<Item = &Value> {
    rows.iter().filter_map(move |row| row.cells.get(position)).filter(|cell| !cell.text.is_empty())
}

fn holds_data(rows: &[Row], position: usize) -> bool {
    column(rows, position).next().is_some() && column(rows, position).all(Value::is_data)
}

/// Whether the first row names the columns: it is all text, apart from years or dates above values of another kind.
pub fn is_header(rows: &[Row]) -> bool {
    let Some((first, below)) = rows.split_first() else { return false };
    let is_period = |position, cell: &Value| {
        let is_alike = |other: &Value| if cell.is_year() { other.is_year() } else { other.seen.has(Seen::DATE) };
        (cell.is_year() || cell.seen.has(Seen::DATE))
            && column(below, position).any(Value::is_data)
            && column(below, position).filter(|other| is_alike(other)).count() * 2 < column(below, position).count()
    };
    first.cells.iter().enumerate().all(|(position, cell)| !cell.is_data() || is_period(position, cell))
}

/// The number of rows above the header. They all have fewer values than it, and something else sets them apart.
pub fn titles(rows: &[Row]) -> usize {
    let follows_titles = |&at: &usize| {
        let (above, header, below) = (&rows[..at], &rows[at], &rows[at + 1..]);
        let widest = above.iter().map(Row::filled).max().unwrap_or(0);
        let wider = below.iter().filter(|row| row.filled() > widest).count();
        let are_lone = widest == 1 && (header.filled() > 2 || above.iter().all(|row| row.cells.len() == 1));
        let tops_data = || (0..header.cells.len()).any(|position| holds_data(below, position));
        header.filled() > widest
            && (wider * 2 > below.len() || (below.is_empty() && header.follows_blank && widest == 1))
            && (header.follows_blank || are_lone || tops_data())
            && is_header(&rows[at..])
    };
    (1..rows.len().min(TITLES_MAX + 1)).rev().find(follows_titles).unwrap_or(0)
}

/// The distinct names of a table's columns.
#[derive(Default)]
pub struct Names {
    names: Vec<String>,
    taken: HashSet<String>,
    /// Those of columns that exist only if they hold a value.
    optional: HashSet<String>,
}

impl Names {
    /// An empty name becomes `column3`, and a repeated one `name_2`.
    pub fn new(given: &[&str], is_optional: impl Fn(usize) -> bool) -> Self {
        let mut names = Self { taken: given.iter().map(|&name| name.to_owned()).collect(), ..Self::default() };
        let mut used = HashSet::new();
        for (position, &given) in given.iter().enumerate() {
            let name = match given {
                "" => names.invent(position),
                _ if used.insert(given) => given.to_owned(),
                _ => names.numbered(given),
            };
            if given.is_empty() && is_optional(position) {
                names.optional.insert(name.clone());
            }
            names.taken.insert(name.clone());
            names.names.push(name);
        }
        names
    }

    /// The name of a column that has none.
    pub fn invent(&self, position: usize) -> String {
        let name = format!("column{}", position + 1);
        if self.taken.contains(&name) { self.numbered(&name) } else { name }
    }

    fn numbered(&self, name: &str) -> String {
        let mut candidates = (2..).map(|number| format!("{name}_{number}"));
        candidates.find(|name| !self.taken.contains(name)).expect("the numbers do not run out")
    }

    pub fn len(&self) -> usize {
        self.names.len()
    }

    pub fn iter(&self) -> impl Iterator<Item = &str> {
        self.names.iter().map(String::as_str)
    }

    pub fn is_optional(&self, name: &str) -> bool {
        self.optional.contains(name)
    }
}
