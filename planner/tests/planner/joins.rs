//! The order of joins, their sides and their runtime filters.

use expect_test::expect;

use crate::check;

#[test]
fn selective_tables_build_first() {
    check(
        "SELECT sum(l_price) FROM line, nation, orders, customer WHERE l_order = o_id AND o_buyer = c_id AND
         c_nation = n_id AND n_name = 'x'",
        expect![[r#"
            Output sum
              Aggregate sum = sum(l_price)
                Join Inner on l_order = o_id as keys2
                  Scan line [l_order, l_price] with l_order in keys2
                  Join Inner on o_buyer = c_id as keys1
                    Scan orders [o_id, o_buyer] with o_buyer in keys1
                    Join Inner on c_nation = n_id as keys0
                      Scan customer [c_id, c_nation] with c_nation in keys0
                      Scan nation [n_id, n_name] where n_name = 'x'
        "#]],
    );
}

#[test]
fn small_preserved_side_builds() {
    check(
        "SELECT n_name, c_name FROM nation LEFT JOIN customer ON c_nation = n_id",
        expect![[r#"
            Output n_name, c_name
              Join BuildOuter on c_nation = n_id as keys0
                Scan customer [c_name, c_nation] with c_nation in keys0
                Scan nation [n_id, n_name]
        "#]],
    );
}

#[test]
fn selective_semi_join_goes_first() {
    check(
        "SELECT l_price FROM orders JOIN line ON l_order = o_id WHERE o_buyer IN (SELECT c_id FROM customer WHERE
         c_name = 'x')",
        expect![[r#"
            Output l_price
              Join Inner on l_order = o_id as keys1
                Scan line [l_order, l_price] with l_order in keys1
                Join ProbeSemi on o_buyer = c_id as keys0
                  Scan orders [o_id, o_buyer] with o_buyer in keys0
                  Scan customer [c_id, c_name] where c_name = 'x'
        "#]],
    );
}

#[test]
fn range_join_sorts_the_side_with_two_bounds() {
    check(
        "SELECT c_id FROM customer JOIN part ON c_id BETWEEN p_id - 1 AND p_id + 1",
        expect![[r#"
            Output c_id
              Join Inner sorted by c_id where c_id >= (p_id - 1) AND c_id <= (p_id + 1)
                Scan part [p_id]
                Scan customer [c_id]
        "#]],
    );
}

#[test]
fn runtime_filter_enters_each_branch_of_a_union() {
    check(
        "SELECT p_brand FROM (SELECT l_part AS id FROM line UNION ALL SELECT o_day FROM orders) t JOIN part ON p_id
         = id",
        expect![[r#"
            Output p_brand
              Join Inner on id = p_id as keys0
                UnionAll id
                  Scan line [l_part] with l_part in keys0
                  Scan orders [o_day] with o_day in keys0
                Scan part [p_id, p_brand]
        "#]],
    );
}

#[test]
fn intersect_is_a_semi_join() {
    check(
        "SELECT c_nation FROM customer INTERSECT SELECT n_id FROM nation",
        expect![[r#"
            Output c_nation
              Join ProbeSemi on c_nation IS NOT DISTINCT FROM n_id
                Aggregate by c_nation = c_nation#2
                  Scan customer [c_nation#2]
                Scan nation [n_id]
        "#]],
    );
}
