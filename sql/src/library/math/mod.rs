use crate::function::Function;

pub(super) fn declare(_table: &mut Vec<Function>) {}
