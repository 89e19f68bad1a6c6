//! The text forms, binary forms, order and casts of every type agree with each other.

use wimble_sql::compare::{compare, write_key};
use wimble_sql::{Arena, Datum, Env, SqlState, Type, cast, io, nested};

use crate::kernels::assert_held_as;
use crate::samples::{samples, types};

#[test]
fn text_and_binary_forms_read_back() {
    let (env, arena) = (Env::default(), Arena::new());
    for ty in types() {
        for (text, value) in samples(&ty) {
            assert_eq!(io::to_text(&ty, value.datum(), &env), text);
            let mut binary = Vec::new();
            io::write_binary(&ty, value.datum(), &env, &mut binary).unwrap();
            assert_eq!(io::parse_binary(&ty, &binary, &arena).unwrap().to_value(), value, "{ty} {text}");
        }
    }
}

#[test]
fn binary_forms_are_those_of_postgresql() {
    let (env, arena) = (Env::default(), Arena::new());
    for (ty, text, expected) in [
        (Type::Numeric, "-12345.60", "0003000140000002000109291770"),
        (Type::Numeric, "0.00001", "0001fffe0000000503e8"),
        (Type::Numeric, "0.00", "0000000000000002"),
        (Type::array(Type::Int2), "{7,NULL}", "0000000100000001000000150000000200000001000000020007ffffffff"),
        (Type::array(Type::Text), "{}", "000000000000000000000019"),
    ] {
        let mut binary = Vec::new();
        io::write_binary(&ty, io::parse_text(&ty, text, &env, &arena).unwrap(), &env, &mut binary).unwrap();
        assert_eq!(hex::encode(binary), expected, "{text}");
    }
}

#[test]
fn a_binary_array_or_numeric_that_is_cut_short_is_refused() {
    let (env, arena) = (Env::default(), Arena::new());
    for ty in types().filter(|ty| ty.element().is_some() || ty.is_number()) {
        for (text, value) in samples(&ty) {
            let mut binary = Vec::new();
            io::write_binary(&ty, value.datum(), &env, &mut binary).unwrap();
            for length in 0..binary.len() {
                let error = io::parse_binary(&ty, &binary[..length], &arena).unwrap_err();
                assert_eq!(error.state, SqlState::INVALID_BINARY_REPRESENTATION, "{ty} {text} cut at {length}");
            }
        }
    }
}

#[test]
fn a_ragged_list_has_no_binary_form() {
    let arena = Arena::new();
    let ragged = nested::array(&arena, [nested::array(&arena, [Datum::Int(1)]), nested::array(&arena, [])]);
    let error = io::write_binary(&Type::array(Type::array(Type::Int8)), ragged, &Env::default(), &mut Vec::new());
    assert_eq!(error.unwrap_err().state, SqlState::FEATURE_NOT_SUPPORTED);
}

#[test]
fn keys_sort_as_values_do_and_none_starts_another() {
    for ty in types().filter(|ty| *ty != Type::Json) {
        let values = samples(&ty);
        let key = |index: usize| {
            let mut key = Vec::new();
            write_key(&ty, values[index].1.datum(), &mut key);
            key
        };
        for (i, (left_text, left)) in values.iter().enumerate() {
            for (j, (right_text, right)) in values.iter().enumerate() {
                let context = format!("{ty}: {left_text:?} and {right_text:?}");
                assert_eq!(compare(&ty, left.datum(), right.datum()), i.cmp(&j), "{context}");
                assert_eq!(key(i).cmp(&key(j)), i.cmp(&j), "{context}");
                assert_eq!(key(i).starts_with(&key(j)), i == j, "{context}");
            }
        }
    }
}

#[test]
fn every_allowed_cast_gives_its_type_or_an_error() {
    let (env, arena) = (Env::default(), Arena::new());
    for from in types() {
        for to in
            types().chain([Type::Drifted, Type::Variant, Type::Mixed]).filter(|to| cast::coercion(&from, to).is_some())
        {
            for (text, value) in samples(&from) {
                if let Ok(result) = cast::convert(&from, &to, value.datum(), &env, &arena) {
                    assert_held_as(&to, result, &format!("{text:?}::{from}::{to}"));
                }
            }
        }
    }
}

#[test]
fn oids_and_names_lead_back_to_their_types() {
    for ty in Type::SCALARS.into_iter().flat_map(|ty| [Type::array(ty.clone()), ty]) {
        assert_eq!(Type::from_oid(ty.oid()), Some(ty.clone()));
        assert_eq!(Type::from_name(&ty.name()).unwrap().oid(), ty.oid());
    }
}
