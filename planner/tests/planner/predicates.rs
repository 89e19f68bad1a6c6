//! Simplifying and moving predicates, and dropping columns.

use expect_test::expect;

use crate::check;

#[test]
fn constants_fold_and_casts_leave_columns() {
    check(
        "SELECT o_id FROM orders WHERE o_day < 1.5 + 2 AND (o_buyer = 1 OR 2 = o_buyer) AND NOT o_total <= 7",
        expect![[r#"
            Output o_id
              Scan orders [o_id, o_buyer, o_day, o_total] where o_buyer IN (1, 2) AND o_day < 4 AND o_total > 7.00
        "#]],
    );
}

#[test]
fn predicates_cross_equalities() {
    check(
        "SELECT o_day FROM orders JOIN line ON l_order = o_id WHERE o_id < 100",
        expect![[r#"
            Output o_day
              Join Inner on l_order = o_id as keys0
                Scan line [l_order] where l_order < 100 with l_order in keys0
                Scan orders [o_id, o_day] where o_id < 100
        "#]],
    );
}

#[test]
fn disjunction_gives_a_key_and_a_filter_for_each_side() {
    check(
        "SELECT l_price FROM line, part WHERE p_id = l_part AND p_brand = 'x' AND l_count = 1 OR p_id = l_part AND
         p_brand = 'y' AND l_count = 2",
        expect![[r#"
            Output l_price
              Join Inner on l_part = p_id as keys0 where (p_brand = 'x' AND l_count = 1) OR (p_brand = 'y' AND l_count = 2)
                Scan line [l_part, l_count, l_price] where l_count IN (1, 2) with l_part in keys0
                Scan part [p_id, p_brand] where p_brand IN ('x', 'y')
        "#]],
    );
}

#[test]
fn filter_makes_an_outer_join_inner() {
    check(
        "SELECT c_id FROM customer LEFT JOIN orders ON o_buyer = c_id WHERE o_day = 3",
        expect![[r#"
            Output c_id
              Join Inner on c_id = o_buyer as keys0
                Scan customer [c_id] with c_id in keys0
                Scan orders [o_buyer, o_day] where o_day = 3
        "#]],
    );
}

#[test]
fn test_for_no_match_makes_an_anti_join() {
    check(
        "SELECT c_id FROM customer LEFT JOIN orders ON o_buyer = c_id WHERE o_buyer IS NULL",
        expect![[r#"
            Output c_id
              Join BuildAnti on o_buyer = c_id as keys0
                Scan orders [o_buyer] with o_buyer in keys0
                Scan customer [c_id]
        "#]],
    );
}

#[test]
fn constant_column_drops_a_branch_of_a_union() {
    check(
        "SELECT id FROM (SELECT 'c' AS kind, c_id AS id FROM customer UNION ALL SELECT 'p', p_id FROM part) t WHERE
         kind = 'p'",
        expect![[r#"
            Output p_id
              Scan part [p_id]
        "#]],
    );
}

#[test]
fn fields_become_scanned_columns() {
    check(
        "SELECT (c_address).city FROM customer",
        expect![[r#"
            Output c_address.city
              Scan customer [c_address.city]
        "#]],
    );
}

#[test]
fn limit_reaches_the_sort_and_an_unseen_sort_goes() {
    check(
        "SELECT o_id + 1 FROM (SELECT * FROM orders ORDER BY o_day) o ORDER BY o_total LIMIT 5 OFFSET 2",
        expect![[r#"
            Output ?column?
              Limit 5 offset 2
                Sort o_total top 7
                  Map ?column? = o_id + 1
                    Scan orders [o_id, o_total]
        "#]],
    );
}
