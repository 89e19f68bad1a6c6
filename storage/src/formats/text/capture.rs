//! Collects the values of one wanted column of one split: their places first, and then a chunk of them.

use std::ops::Range;

use wimble_sql::{Datum, Result, SqlError, Type, error};

use super::window::Window;
use super::{Decoder, Reading, Syntax};
use crate::builder::ChunkBuilder;
use crate::chunk::Chunk;

/// A chunk's strings must total under 4 GiB, and one value may add a quarter of that.
const CHUNK_BYTES_MAX: usize = 2 << 30;

#[derive(Clone, Copy, Default)]
struct Place {
    row: u32,
    start: u32,
    end: u32,
}

impl Place {
    #[inline(always)]
    fn span(self) -> Range<usize> {
        self.start as usize..self.end as usize
    }
}

pub struct Capture {
    /// Where the current window holds values, in order of row.
    places: Vec<Place>,
    /// Whether a struct is wanted as a whole even if some of its fields are too.
    pub is_whole: bool,
    /// Whether the reading was asked for, and so does not follow what the column is seen to hold.
    pub is_fixed: bool,
    state: State,
}

enum State {
    Waiting,
    Building { reading: Reading, builder: Box<ChunkBuilder>, bytes: usize },
    Abandoned,
}

impl Capture {
    pub fn hinted(is_whole: bool) -> Self {
        Self { places: Vec::new(), is_whole, is_fixed: false, state: State::Waiting }
    }

    pub fn fixed(reading: Reading) -> Self {
        let mut capture = Self { is_fixed: true, ..Self::hinted(true) };
        capture.read_as(reading);
        capture
    }

    #[inline(always)]
    pub fn note(&mut self, row: u32, span: Range<usize>) {
        self.places.push(Place { row, start: span.start as u32, end: span.end as u32 });
    }

    /// Notes `count` rows in a row, but for those whose span is empty. It has no branch on that.
    #[inline(always)]
    pub fn note_each(&mut self, first_row: u32, count: usize, spans: impl Iterator<Item = Range<usize>>) {
        let mut len = self.places.len();
        self.places.resize(len + count, Place::default());
        for (span, row) in spans.zip(first_row..) {
            self.places[len] = Place { row, start: span.start as u32, end: span.end as u32 };
            len += usize::from(!span.is_empty());
        }
        self.places.truncate(len);
    }

    #[inline(always)]
    pub fn span_of(&self, row: u32) -> Option<Range<usize>> {
        self.places.last().filter(|place| place.row == row).map(|place| place.span())
    }

    pub fn is_abandoned(&self) -> bool {
        matches!(self.state, State::Abandoned)
    }

    pub fn forget(&mut self, row: u32) {
        self.places.pop_if(|place| place.row == row);
    }

    /// What was built under another reading is of no use, and the column is left to be read again.
    pub fn read_as(&mut self, reading: Reading) {
        match &self.state {
            State::Waiting => {
                self.state = State::Building { builder: Box::new(ChunkBuilder::new(&reading.ty)), reading, bytes: 0 }
            }
            State::Building { reading: earlier, .. } if *earlier == reading => {}
            _ => self.abandon(),
        }
    }

    pub fn abandon(&mut self) {
        self.state = State::Abandoned;
    }

    /// Decodes the window's values. An error comes with the place of its value.
    pub fn flush<S: Syntax>(
        &mut self,
        syntax: &S,
        window: &Window,
        decoder: &mut Decoder,
    ) -> Result<(), (usize, SqlError)> {
        let Self { places, state: State::Building { reading, builder, bytes }, .. } = self else {
            self.places.clear();
            return Ok(());
        };
        if let Some(null) = S::NULL_START {
            // With no branch, since nulls come at random.
            let mut len = 0;
            for at in 0..places.len() {
                let place = places[at];
                places[len] = place;
                len += usize::from(window.byte(place.start as usize) != null);
            }
            places.truncate(len);
        }
        let Some(last) = places.last() else { return Ok(()) };
        builder.lengthen(last.row as usize + 1, places.iter().map(|place| place.row as usize));
        let mut out = Vec::new();
        let decode = &mut |builder: &mut ChunkBuilder, place: Place| {
            let value = syntax.decode(window, place.span(), reading, &mut out, decoder)?;
            *bytes += if let Datum::Bytes(value) = value { value.len() } else { 0 };
            if *bytes > CHUNK_BYTES_MAX {
                return Err(error!(PROGRAM_LIMIT_EXCEEDED, "the values of one column take too much memory")
                    .hint("Set the option blockSize lower."));
            }
            builder.set(place.row as usize, value);
            Ok(())
        };
        match &reading.ty {
            Type::Float8 => fill(builder, places, decode, |span| syntax.float(window, span, reading).map(Datum::Float)),
            Type::Text | Type::Drifted => {
                fill(builder, places, decode, |span| Some(Datum::Bytes(window.bytes(syntax.verbatim(window, span)?))))
            }
            ty => fill(builder, places, decode, |span| syntax.int(window, span, ty).map(Datum::Int)),
        }
    }

    pub fn finish(self, rows: usize) -> Option<(Reading, Chunk)> {
        let State::Building { reading, mut builder, .. } = self.state else { return None };
        builder.lengthen(rows, std::iter::empty());
        Some((reading, builder.finish()))
    }
}

/// A loop for each kind of value, which `quick` keeps in registers. `decode` sets the rows that it does not take.
#[inline(never)]
fn fill<'a>(
    builder: &mut ChunkBuilder,
    places: &mut Vec<Place>,
    decode: &mut dyn FnMut(&mut ChunkBuilder, Place) -> Result<()>,
    quick: impl Fn(Range<usize>) -> Option<Datum<'a>>,
) -> Result<(), (usize, SqlError)> {
    for place in places.drain(..) {
        match quick(place.span()) {
            Some(value) => builder.set(place.row as usize, value),
            None => decode(builder, place).map_err(|error| (place.start as usize, error))?,
        }
    }
    Ok(())
}
