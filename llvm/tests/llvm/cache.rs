//! The code cache shares functions, and stays bounded.

use std::sync::Arc;

use wimble_ir::{Builder, Function};
use wimble_llvm::{CodeCache, Effort};

fn returning(number: i128) -> Function {
    let b = Builder::default();
    b.ret(b.int(number));
    b.finish()
}

#[test]
fn equal_functions_share_their_code_until_it_is_discarded() {
    let cache = CodeCache::new(1 << 20);
    cache.entry(returning(1)).compile(Effort::Quick, "one").unwrap();
    assert!(cache.entry(returning(1)).code().is_some());
    assert!(cache.entry(returning(2)).code().is_none());
    cache.clear();
    assert!(cache.entry(returning(1)).code().is_none());
}

#[test]
fn what_is_not_used_is_freed_and_what_is_used_stays() {
    let cache = CodeCache::new(1 << 20);
    let [unused, used] = [-1, -2].map(|number| Arc::downgrade(&cache.entry(returning(number))));
    for number in 0..10_000 {
        cache.entry(returning(number));
        cache.entry(returning(-2));
    }
    assert!(unused.upgrade().is_none());
    assert!(used.upgrade().is_some());
}
