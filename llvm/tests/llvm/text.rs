//! The printer and the verifier.

use expect_test::expect;
use wimble_ir::{Builder, Width, verify};

#[test]
fn identities_fold_and_unused_values_go() {
    let b = Builder::default();
    let loaded = b.load_element(Width::U16, b.offset(b.frame(), 0), b.count());
    b.mul(loaded, 3);
    b.when_rarely(b.and(b.bool(true), b.less(loaded, 10)), || b.store(Width::U8, b.frame(), loaded));
    b.when(b.bool(false), || unreachable!("it never runs"));
    b.ret(loaded);
    let function = b.finish();
    assert_eq!(verify(&function), Ok(()));
    expect![[r#"
          v0: Int = Frame
          v2: Int = Count
          v3: Int = 2
          v10: Int = 10
          v14: Int = Frame
          v4: Int = Mul v2 v3
          v5: Int = Add v0 v4
          v6: Int = Load.U16 v5
          v11: Bool = Less v6 v10
          Branch L0 (rare) else L1 if v11
        L0:
          Store.U8 v14 v6
          Jump L1
        L1:
          Return v6
    "#]]
    .assert_eq(&function.to_string());
}

#[test]
fn a_value_from_one_branch_is_refused_after_it() {
    let (b, mut inner) = (Builder::default(), None);
    b.when(b.eq(b.count(), 0), || inner = Some(b.load(Width::Int, b.frame())));
    b.ret(inner.unwrap());
    assert!(verify(&b.finish()).unwrap_err().contains("may not be defined"));
}

#[test]
fn mixed_types_are_refused() {
    let b = Builder::default();
    b.ret(b.add(b.count(), b.float(1.0)));
    assert!(verify(&b.finish()).unwrap_err().contains("wrong type"));
}

#[test]
fn a_function_must_end() {
    let b = Builder::default();
    b.prefetch(b.frame());
    assert!(verify(&b.finish()).unwrap_err().contains("does not end"));
}
