//! Rewrites of aggregation.

use expect_test::expect;

use crate::check;

#[test]
fn averages_share_sums_and_counts() {
    check(
        "SELECT avg(l_count), sum(l_count), count(l_count) FROM line",
        expect![[r#"
            Output avg, sum, count
              Map avg = sum::numeric / count::numeric
                Aggregate sum = sum(l_count), count = count(l_count)
                  Scan line [l_count]
        "#]],
    );
}

#[test]
fn distinct_aggregate_groups_twice() {
    check(
        "SELECT o_day, count(DISTINCT o_buyer), count(*) FROM orders GROUP BY o_day",
        expect![[r#"
            Output o_day, count, count#2
              Map count#2 = coalesce(count#3::bigint, 0)
                Aggregate count#3 = sum(count#4), count = count(o_buyer) by o_day = o_day#2
                  Aggregate count#4 = count(*) by o_day#2 = o_day#3, o_buyer = o_buyer#2
                    Scan orders [o_buyer#2, o_day#3]
        "#]],
    );
}

#[test]
fn rollup_computes_each_level_from_the_last() {
    check(
        "SELECT o_day, o_buyer, sum(o_total) FROM orders GROUP BY ROLLUP (o_day, o_buyer)",
        expect![[r#"
            Output o_day, o_buyer, sum
              UnionAll o_day, o_buyer, sum
                CteScan cte0 [o_day#2, o_buyer#2, sum#2]
                Map o_buyer#3 = NULL
                  CteScan cte1 [o_day#3, sum#3]
                Map o_day#4 = NULL, o_buyer#4 = NULL
                  CteScan cte2 [sum#4]
              With cte0: o_day#5, o_buyer#5, sum#5
                Aggregate sum#5 = sum(o_total) by o_day#5 = o_day#6, o_buyer#5 = o_buyer#6
                  Scan orders [o_buyer#6, o_day#6, o_total]
              With cte1: o_day#7, sum#6
                Aggregate sum#6 = sum(sum#7) by o_day#7 = o_day#8
                  CteScan cte0 [o_day#8, o_buyer#7, sum#7]
              With cte2: sum#8
                Aggregate sum#8 = sum(sum#9)
                  CteScan cte1 [o_day#9, sum#9]
        "#]],
    );
}

#[test]
fn grouping_moves_below_a_join() {
    check(
        "SELECT c_name, count(o_id) FROM customer LEFT JOIN orders ON o_buyer = c_id GROUP BY c_name",
        expect![[r#"
            Output c_name, count
              Map count = coalesce(count#2::bigint, 0)
                Aggregate count#2 = sum(count#3) by c_name = c_name#2
                  Join ProbeOuter on c_id = o_buyer
                    Scan customer [c_id, c_name#2]
                    Aggregate count#3 = count(o_id) by o_buyer = o_buyer#2
                      Scan orders [o_id, o_buyer#2]
        "#]],
    );
}

#[test]
fn mixed_scales_sum_as_decimals() {
    check(
        "SELECT sum(CASE WHEN l_count > 5 THEN l_price ELSE 0 END) FROM line",
        expect![[r#"
            Output sum
              Map sum = round(sum#2::numeric, scale)
                Aggregate sum#2 = sum(CASE WHEN l_count > 5 THEN l_price ELSE 0.00 END), scale = max(CASE WHEN CASE WHEN l_count > 5 THEN l_price ELSE 0.00 END IS NOT NULL THEN CASE WHEN l_count > 5 THEN 2 ELSE 0 END END)
                  Scan line [l_count, l_price]
        "#]],
    );
}

#[test]
fn repeated_aggregate_runs_once() {
    check(
        "WITH daily AS (SELECT o_day, sum(o_total) AS total FROM orders GROUP BY o_day) SELECT o_day FROM daily
         WHERE total = (SELECT max(total) FROM daily)",
        expect![[r#"
            Output o_day
              Join Inner on sum = max
                CteScan cte1 [o_day, sum]
                Aggregate max = max(sum#2)
                  CteScan cte1 [o_day#2, sum#2]
              With cte1: o_day#3, sum#3
                Aggregate sum#3 = sum(o_total) by o_day#3 = o_day#4
                  Scan orders [o_day#4, o_total]
        "#]],
    );
}
