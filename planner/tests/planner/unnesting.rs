//! Subqueries and lateral joins.

use expect_test::expect;

use crate::check;

#[test]
fn correlated_count_keeps_empty_groups() {
    check(
        "SELECT c_id, (SELECT count(*) FROM orders WHERE o_buyer = c_id) FROM customer",
        expect![[r#"
            Output c_id, count
              Map count = coalesce(count#2, 0)
                Join ProbeOuter on c_id = o_buyer
                  Scan customer [c_id]
                  Aggregate count#2 = count(*) by o_buyer = o_buyer#2
                    Scan orders [o_buyer#2]
        "#]],
    );
}

#[test]
fn exists_with_an_inequality_needs_no_domain() {
    check(
        "SELECT o_id FROM orders o WHERE EXISTS (SELECT FROM line WHERE l_order = o_id AND l_price > o_total)",
        expect![[r#"
            Output o_id
              Join BuildSemi on l_order = o_id as keys0 where l_price > o_total
                Scan line [l_order, l_price] with l_order in keys0
                Scan orders [o_id, o_total]
        "#]],
    );
}

#[test]
fn aggregate_under_an_inequality_reads_the_domain() {
    check(
        "SELECT n_id, (SELECT max(c_id) FROM customer WHERE c_nation < n_id) FROM nation",
        expect![[r#"
            Output n_id, max
              Join ProbeOuter on n_id#2 IS NOT DISTINCT FROM n_id#3
                CteScan cte0 [n_id#2, n_id]
                Map max = max#2
                  Aggregate max#2 = max(max#3) by n_id#3 = n_id#4
                    Join Inner sorted by c_nation where c_nation < n_id#4
                      Aggregate by n_id#4 = n_id#5
                        CteScan cte0 [n_id#5, n_id#6]
                      Aggregate max#3 = max(c_id) by c_nation = c_nation#2
                        Scan customer [c_id, c_nation#2]
              With cte0: n_id#7, n_id#7
                Scan nation [n_id#7]
        "#]],
    );
}

#[test]
fn correlated_limit_numbers_rows() {
    check(
        "SELECT c_id, o_id FROM customer, LATERAL (SELECT o_id FROM orders WHERE o_buyer = c_id ORDER BY o_day
         LIMIT 3) o",
        expect![[r#"
            Output c_id, o_id
              Join Inner on o_buyer = c_id as keys0
                Filter row_number <= 3
                  Window row_number = row_number() partition by o_buyer order by o_day
                    Scan orders [o_id, o_buyer, o_day] with o_buyer in keys0
                Scan customer [c_id]
        "#]],
    );
}

#[test]
fn lateral_set_function_needs_no_join() {
    check(
        "SELECT n FROM nation, generate_series(1, n_id) n",
        expect![[r#"
            Output generate_series
              Expand generate_series = generate_series(1, n_id)
                Scan nation [n_id]
        "#]],
    );
}

#[test]
fn not_in_hashes_its_one_key() {
    check(
        "SELECT c_id FROM customer WHERE c_nation NOT IN (SELECT n_id FROM nation)",
        expect![[r#"
            Output c_id
              Filter NOT in
                Join ProbeIn(in) on c_nation = n_id
                  Scan customer [c_id, c_nation]
                  Scan nation [n_id]
        "#]],
    );
}

#[test]
fn correlated_not_in_splits_by_where_the_null_is() {
    check(
        "SELECT o_id FROM orders WHERE o_day NOT IN (SELECT l_count FROM line WHERE l_order = o_id)",
        expect![[r#"
            Output o_id
              Filter NOT CASE WHEN exists THEN true WHEN exists#2 OR (o_day IS NULL AND exists#3) THEN NULL ELSE false END
                Join BuildMark(exists) on l_order = o_id as keys1, l_count = o_day as keys2
                  Scan line [l_order, l_count] with l_order in keys1, l_count in keys2
                  Join BuildMark(exists#3) on l_order#2 = o_id as keys0
                    Scan line [l_order#2] with l_order#2 in keys0
                    Join ProbeMark(exists#2) on o_id = l_order#3
                      Scan orders [o_id, o_day]
                      Scan line [l_order#3, l_count#2] where l_count#2 IS NULL
        "#]],
    );
}

#[test]
fn case_guards_a_subquery() {
    check(
        "SELECT CASE WHEN c_id > 5 THEN (SELECT o_id FROM orders WHERE o_buyer = c_id) END FROM customer",
        expect![[r#"
            Output case
              Map case = CASE WHEN c_id > 5 THEN o_id END
                Join Single on c_id = o_buyer where coalesce(c_id > 5, false)
                  Scan customer [c_id]
                  Scan orders [o_id, o_buyer]
        "#]],
    );
}

#[test]
fn uncorrelated_scalar_becomes_a_runtime_filter() {
    check(
        "SELECT o_id FROM orders WHERE o_buyer = (SELECT c_id FROM customer WHERE c_name = 'x')",
        expect![[r#"
            Output o_id
              Join Inner on o_buyer = c_id as keys0
                Scan orders [o_id, o_buyer] with o_buyer in keys0
                Join Single
                  Values
                  Scan customer [c_id, c_name] where c_name = 'x'
        "#]],
    );
}

#[test]
fn filter_reaches_a_decorrelated_aggregate() {
    check(
        "SELECT sum(l_price) FROM line, part WHERE p_id = l_part AND p_brand = 'x' AND l_count < (SELECT
         avg(l_count) FROM line WHERE l_part = p_id)",
        expect![[r#"
            Output sum
              Aggregate sum = sum(l_price)
                Join Inner on l_part = p_id as keys1
                  Join Inner on l_part = l_part#2 as keys0 where l_count <= bound
                    Scan line [l_part, l_count, l_price] with l_part in keys0, l_part in keys1
                    Map avg = sum#2::numeric / count::numeric, rounded = (ceil(avg * 1.00000000000000000000) + -1) * 1, bound = CASE WHEN rounded < -2147483648 THEN NULL WHEN rounded > 2147483647 THEN 2147483647 ELSE rounded::integer END
                      Aggregate sum#2 = sum(l_count#2), count = count(l_count#2) by l_part#2 = l_part#3
                        Scan line [l_part#3, l_count#2] with l_part#3 in keys1
                  Scan part [p_id, p_brand] where p_brand = 'x'
        "#]],
    );
}
