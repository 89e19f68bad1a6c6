//! Joins that would test most pairs of rows.

use expect_test::expect;

use crate::check;

#[test]
fn domain_joins_on_the_columns_that_equalities_bind() {
    check(
        "SELECT (SELECT count(*) FROM orders p WHERE p.o_buyer = o.o_buyer AND p.o_day < o.o_day) FROM orders o",
        expect![[r#"
            Output count
              Map count = coalesce(count#2, 0)
                Join BuildOuter on o_buyer = o_buyer#2 as keys0, o_day IS NOT DISTINCT FROM o_day#2
                  Aggregate count#2 = count(*) by o_buyer = o_buyer#3, o_day = o_day#3
                    Join Inner on o_buyer#3 = o_buyer#4 sorted by o_day#4 where o_day#4 < o_day#3
                      Aggregate by o_buyer#3 = o_buyer#5, o_day#3 = o_day#5
                        CteScan cte0 [o_buyer#5, o_day#5]
                      Scan orders [o_buyer#4, o_day#4] with o_buyer#4 in keys0
                  CteScan cte0 [o_buyer#2, o_day#2]
              With cte0: o_buyer#6, o_day#6
                Scan orders [o_buyer#6, o_day#6]
        "#]],
    );
}

#[test]
fn aggregate_under_an_inequality_is_a_running_one() {
    check(
        "SELECT (SELECT sum(l_price) FROM line WHERE l_count = o_day AND l_order < o_id) FROM orders",
        expect![[r#"
            Output sum
              Join BuildOuter on o_id IS NOT DISTINCT FROM o_id#2, o_day = o_day#2
                Map sum = sum#2
                  Aggregate sum#2 = sum(sum#3) by o_id = o_id#3, o_day = o_day#3
                    Filter matches > 0
                      Filter is_left
                        Window sum#3 = sum(value), matches = count() partition by key order by bound NULLS FIRST, is_left DESC
                          UnionAll o_id#3, o_day#3, key, bound, is_left, counts, value, counts#2
                            Map o_id#4 = o_id#5, o_day#4 = o_day#5, o_day#6 = o_day#5, o_id#6 = o_id#5, value#2 = true, value#3 = false, value#4 = NULL, value#5 = false
                              Aggregate by o_id#5 = o_id#7, o_day#5 = o_day#7
                                CteScan cte0 [o_id#7, o_day#7]
                            Map value#6 = NULL, value#7 = NULL, l_count = l_count#2, l_order = l_order#2, value#8 = false, value#9 = true, l_price = l_price#2, value#10 = true
                              Scan line [l_order#2, l_count#2, l_price#2] where l_count#2 IS NOT NULL AND l_order#2 IS NOT NULL
                CteScan cte0 [o_id#2, o_day#2]
              With cte0: o_id#8, o_day#8
                Scan orders [o_id#8, o_day#8]
        "#]],
    );
}

#[test]
fn latest_row_before_another_is_found_by_its_value() {
    check(
        "SELECT (SELECT l_price FROM line WHERE l_order < o_id ORDER BY l_order DESC LIMIT 1) FROM orders",
        expect![[r#"
            Output l_price
              Join Single on o_id IS NOT DISTINCT FROM o_id#2
                CteScan cte0 [o_id]
                Filter row_number <= 1
                  Window row_number = row_number() partition by o_id#2 order by l_order DESC
                    Join Inner on max = l_order
                      Filter is_left
                        Window max = max(value) order by bound NULLS FIRST, is_left DESC
                          UnionAll o_id#2, bound, is_left, counts, value
                            Map o_id#3 = o_id#4, o_id#5 = o_id#4, value#2 = true, value#3 = false, value#4 = NULL
                              Aggregate by o_id#4 = o_id#6
                                CteScan cte0 [o_id#6]
                            Map value#5 = NULL, l_order#2 = l_order#3, value#6 = false, value#7 = true, l_order#4 = l_order#3
                              Filter l_order#3 IS NOT NULL
                                CteScan cte1 [l_order#3, l_price#2]
                      CteScan cte1 [l_order, l_price]
              With cte0: o_id#7
                Scan orders [o_id#7]
              With cte1: l_order#5, l_price#3
                Scan line [l_order#5, l_price#3]
        "#]],
    );
}

#[test]
fn all_compares_with_the_extreme() {
    check(
        "SELECT o_id FROM orders WHERE o_day >= ALL (SELECT l_count FROM line)",
        expect![[r#"
        Output o_id
          Filter NOT CASE WHEN exists THEN true WHEN exists#2 OR (o_day IS NULL AND exists#3) THEN NULL ELSE false END
            Join ProbeMark(exists) where max > o_day
              Join ProbeMark(exists#3)
                Join ProbeMark(exists#2)
                  Scan orders [o_id, o_day]
                  Scan line [l_count] where l_count IS NULL
                Limit 1
                  Scan line []
              Aggregate max = max(l_count#2)
                Scan line [l_count#2]
    "#]],
    );
}

#[test]
fn point_is_in_some_range_if_an_earlier_one_ends_late_enough() {
    check(
        "SELECT o_id FROM orders WHERE EXISTS (SELECT FROM line WHERE o_id BETWEEN l_part AND l_order)",
        expect![[r#"
            Output o_id
              Filter max >= o_id
                Filter is_left
                  Window max = max(value) order by bound NULLS FIRST, is_left NULLS FIRST
                    UnionAll o_id, bound, is_left, counts, value
                      Map o_id#2 = o_id#3, o_id#4 = o_id#3, value#2 = true, value#3 = false, value#4 = NULL
                        Scan orders [o_id#3]
                      Map value#5 = NULL, l_part = l_part#2, value#6 = false, value#7 = true, l_order = l_order#2
                        Scan line [l_order#2, l_part#2] where l_part#2 IS NOT NULL
        "#]],
    );
}

#[test]
fn alternative_keys_are_joined_apart() {
    check(
        "SELECT o_id, c_id FROM orders JOIN customer ON c_id = o_buyer OR c_nation = o_id",
        expect![[r#"
        Output o_id, c_id
          UnionAll o_id, o_buyer, c_id, c_nation
            Join Inner on o_buyer#2 = c_id#2
              CteScan cte0 [o_id#2, o_buyer#2]
              CteScan cte1 [c_id#2, c_nation#2]
            Join Inner on o_id#3 = c_nation#3 where NOT coalesce(c_id#3 = o_buyer#3, false)
              CteScan cte0 [o_id#3, o_buyer#3]
              CteScan cte1 [c_id#3, c_nation#3]
          With cte1: c_id#4, c_nation#4
            Scan customer [c_id#4, c_nation#4]
          With cte0: o_id#4, o_buyer#4
            Scan orders [o_id#4, o_buyer#4]
    "#]],
    );
}

#[test]
fn ranges_that_overlap_are_two_searches() {
    check(
        "SELECT o_id, l_order FROM orders JOIN line ON o_day <= l_order AND l_part <= o_id",
        expect![[r#"
        Output o_id, l_order
          UnionAll o_id, o_day, l_order, l_part
            Join Inner sorted by l_part#2 where l_part#2 >= o_day#2 AND o_day#2 <= l_order#2 AND l_part#2 <= o_id#2
              CteScan cte0 [o_id#2, o_day#2]
              CteScan cte1 [l_order#2, l_part#2]
            Join Inner sorted by o_day#3 where l_part#3 < o_day#3 AND o_day#3 <= l_order#3 AND l_part#3 <= o_id#3
              CteScan cte1 [l_order#3, l_part#3]
              CteScan cte0 [o_id#3, o_day#3]
          With cte1: l_order#4, l_part#4
            Scan line [l_order#4, l_part#4]
          With cte0: o_id#4, o_day#4
            Scan orders [o_id#4, o_day#4]
    "#]],
    );
}

#[test]
fn tables_that_only_the_outer_row_links_join_through_it() {
    check(
        "SELECT o_id FROM orders WHERE EXISTS (SELECT FROM line, customer WHERE l_order = o_id AND c_id = o_buyer)",
        expect![[r#"
            Output o_id
              Join BuildSemi on o_id#2 IS NOT DISTINCT FROM o_id, o_buyer IS NOT DISTINCT FROM o_buyer#2
                Join Inner on l_order = o_id#2 as keys0
                  Scan line [l_order] with l_order in keys0
                  Join Inner on o_buyer = c_id
                    Aggregate by o_id#2 = o_id#3, o_buyer = o_buyer#3
                      CteScan cte0 [o_id#3, o_buyer#3]
                    Scan customer [c_id]
                CteScan cte0 [o_id, o_buyer#2]
              With cte0: o_id#4, o_buyer#4
                Scan orders [o_id#4, o_buyer#4]
        "#]],
    );
}
