//! Reads a run of one-line records without parsing those whose skeleton has been met before.
//!
//! Such a record is valid and adds nothing to the types, and its wanted values lie where they did in the skeleton.

use std::ops::Range;

use hashbrown::HashMap;

use super::Layout;
use super::skeleton::{POISON, Skeleton};
use crate::formats::text::shape::Node;
use crate::formats::text::window::Window;
use crate::formats::text::{BULK_BYTES, Bulk, Syntax};
use crate::options::Hints;

/// Records of more shapes than this seldom repeat one.
const SKELETONS_MAX: usize = 1024;

#[derive(Default)]
pub struct Known {
    skeleton: Skeleton,
    values: HashMap<Box<[u8]>, Vec<Wanted>>,
}

struct Wanted {
    /// The position of each field on the way.
    path: Vec<usize>,
    /// Within the record's skeleton.
    span: Range<usize>,
}

impl Known {
    pub fn scan(
        &mut self,
        layout: &Layout,
        window: &Window,
        span: Range<usize>,
        root: &mut Node,
        row: u32,
        hints: &Hints,
    ) -> Bulk {
        let start = span.start;
        let (bytes, positions) = self.skeleton.of(window, start..start + BULK_BYTES);
        let place = |index: usize| start + usize::from(positions[index]);
        let (mut first, mut bulk, mut unknowable) = (0, Bulk { next: start, rows: 0, was_worthwhile: false }, 0);
        for line_end in memchr::memchr_iter(b'\n', bytes) {
            let end = line_end + 1 + bytes[line_end + 1..].iter().take_while(|&&byte| byte == b' ').count();
            if bytes.get(end) != Some(&b'{') || bulk.next >= span.end {
                break;
            }
            let (skeleton, row) = (&bytes[first..end], row + bulk.rows as u32);
            if let Some(values) = self.values.get(skeleton) {
                for Wanted { path, span } in values {
                    // The node is gone if its object has since become a map.
                    let node = path.iter().try_fold(&mut *root, |node, &position| node.fields.get_mut(position));
                    if let Some(capture) = node.and_then(|node| node.capture.as_mut()) {
                        capture.note(row, place(first + span.start)..place(first + span.end));
                    }
                }
            } else if !layout.scan(window, bulk.next, root, row, hints).is_ok_and(|step| step.next == place(end)) {
                root.forget(row);
                break;
            } else if self.values.len() < SKELETONS_MAX && !skeleton.contains(&POISON) {
                let index =
                    |at: usize| positions[first..end].partition_point(|&position| start + usize::from(position) < at);
                let mut values = Vec::new();
                find_wanted(root, row, &index, &mut Vec::new(), &mut values);
                self.values.insert(skeleton.into(), values);
            } else {
                unknowable += 1;
            }
            (first, bulk.next, bulk.rows) = (end, place(end), bulk.rows + 1);
        }
        let went_far = bulk.next - start > BULK_BYTES / 8 || bulk.next >= span.end;
        Bulk { was_worthwhile: went_far && unknowable * 2 < bulk.rows, ..bulk }
    }
}

fn find_wanted(
    parent: &Node,
    row: u32,
    index: &impl Fn(usize) -> usize,
    path: &mut Vec<usize>,
    found: &mut Vec<Wanted>,
) {
    for (position, node) in parent.fields.iter().enumerate() {
        if let Some(capture) = &node.capture
            && let Some(span) = capture.span_of(row)
        {
            path.push(position);
            if !capture.is_abandoned() {
                found.push(Wanted { path: path.clone(), span: index(span.start)..index(span.end) });
            }
            find_wanted(node, row, index, path, found);
            path.pop();
        }
    }
}
