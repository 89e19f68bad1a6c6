//! Two functions and an aggregate for Wimble. `docs/functions.md` says how to build and add them.

mod wimble;

use wimble::call;

/// `edit_distance(text, text) RETURNS int`: the insertions, deletions and changes that turn one into the other.
#[unsafe(no_mangle)]
extern "C" fn edit_distance(rows: usize, _input: usize) -> u64 {
    call(|mut input| {
        let pairs = input.column::<String>(rows).into_iter().zip(input.column::<String>(rows));
        Ok(pairs.map(|(from, to)| Some(distance(&from?, &to?))).collect())
    })
}

fn distance(from: &str, to: &str) -> i64 {
    let mut costs: Vec<i64> = (0..=to.chars().count() as i64).collect();
    for letter in from.chars() {
        let mut diagonal = costs[0];
        costs[0] += 1;
        for (index, other) in to.chars().enumerate() {
            let cost = (diagonal + i64::from(letter != other)).min(costs[index].min(costs[index + 1]) + 1);
            diagonal = std::mem::replace(&mut costs[index + 1], cost);
        }
    }
    costs[costs.len() - 1]
}

/// `slug(text) RETURNS text`: its words in lower case, with hyphens between them.
#[unsafe(no_mangle)]
extern "C" fn slug(rows: usize, _input: usize) -> u64 {
    let slug = |text: String| {
        let words = text.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty());
        words.collect::<Vec<_>>().join("-").to_lowercase()
    };
    call(|mut input| Ok(input.column(rows).into_iter().map(|text| text.map(slug)).collect()))
}

/// The state of `geomean(float8) RETURNS float8`: how many numbers it has seen, and the sum of their logarithms.
struct Logs([f64; 2]);

impl Logs {
    /// The state is NULL before a group's first rows.
    fn read(input: &mut wimble::Input) -> Self {
        let bytes = input.column::<Vec<u8>>(1).remove(0).unwrap_or(vec![0; 16]);
        Self([0, 1].map(|index| f64::from_le_bytes(bytes.as_chunks().0[index])))
    }

    fn plus(self, Self([count, sum]): Self) -> Vec<Option<Vec<u8>>> {
        vec![Some([self.0[0] + count, self.0[1] + sum].map(f64::to_le_bytes).concat())]
    }
}

#[unsafe(no_mangle)]
extern "C" fn geomean_update(rows: usize, _input: usize) -> u64 {
    call(|mut input| {
        let state = Logs::read(&mut input);
        let numbers: Vec<f64> = input.column(rows).into_iter().flatten().collect();
        match numbers.iter().find(|number| **number < 0.0) {
            Some(number) => Err(format!("{number} has no logarithm")),
            None => Ok(state.plus(Logs([numbers.len() as f64, numbers.into_iter().map(f64::ln).sum()]))),
        }
    })
}

#[unsafe(no_mangle)]
extern "C" fn geomean_merge(_rows: usize, _input: usize) -> u64 {
    call(|mut input| Ok(Logs::read(&mut input).plus(Logs::read(&mut input))))
}

#[unsafe(no_mangle)]
extern "C" fn geomean_finish(_rows: usize, _input: usize) -> u64 {
    call(|mut input| {
        let Logs([count, sum]) = Logs::read(&mut input);
        Ok(vec![(count > 0.0).then(|| (sum / count).exp())])
    })
}
