//! Where exchanges go, and how splits are dealt.

use expect_test::{Expect, expect};
use wimble_planner::catalog::{ColumnPath, TableId};
use wimble_planner::explain::render;
use wimble_planner::optimize::distribute::placement::{Site, Split, deal};
use wimble_planner::optimize::distribute::{Layout, distribute};
use wimble_sql::Env;

use crate::catalog::Shop;
use crate::plan;

/// `orders` and `line` are stored in the order of their first columns, in a million splits together.
impl Layout for Shop {
    fn is_shared(&self, _: TableId) -> bool {
        true
    }

    fn split_bounds(&self, table: TableId, column: &ColumnPath) -> Option<Vec<(usize, [i64; 2])>> {
        let splits = (0..500_000).map(|split| (2, [split * 2, split * 2 + 1]));
        (matches!(table.0, 2 | 3) && column[0] == 0).then(|| splits.collect())
    }
}

#[track_caller]
fn check(sql: &str, expected: Expect) {
    let spread = distribute(&plan(sql).unwrap(), 4, 50_000.0, &Shop, &Env::default()).unwrap();
    let text = spread.map_or("on one node".into(), |plan| render(&plan, None));
    expected.assert_eq(
        &text.lines().map(|line| format!("{}\n", line.split("  (rows=").next().unwrap())).collect::<String>(),
    );
}

#[test]
fn small_tables_and_session_functions_stay_on_one_node() {
    check(
        "SELECT count(*) FROM nation JOIN nation b USING (n_id)",
        expect![[r#"
        on one node
    "#]],
    );
    check(
        "SELECT max(pg_get_viewdef(o_id)) FROM orders",
        expect![[r#"
        on one node
    "#]],
    );
}

#[test]
fn an_aggregate_has_two_steps_and_a_sort_is_merged() {
    check(
        "SELECT o_buyer, avg(o_total) FROM orders GROUP BY 1 ORDER BY 2 LIMIT 3",
        expect![[r#"
        Output o_buyer, avg
          Limit 3
            Exchange Merge avg top 3 [o_buyer, avg]
              Fragment 1: intermediate, on each node
                Sort avg top 3
                  Map avg = sum::numeric / count::numeric
                    Map sum = sum#2, count = coalesce(count#2::bigint, 0)
                      Aggregate sum#2 = sum(sum#3), count#2 = sum(count#3) by o_buyer = o_buyer#2
                        Exchange Hash o_buyer#2 [o_buyer#2, sum#3, count#3]
                          Fragment 2: leaf, on each node
                            Aggregate sum#3 = sum(o_total), count#3 = count(o_total) by o_buyer#2 = o_buyer#3
                              Scan orders [o_buyer#3, o_total] divided by splits
    "#]],
    );
}

#[test]
fn a_small_side_is_read_by_every_node_or_broadcast() {
    check(
        "SELECT count(*) FROM orders JOIN customer ON c_id = o_buyer JOIN nation ON n_id = o_day WHERE c_nation = 3",
        expect![[r#"
            Output count
              Map count = coalesce(count#2::bigint, 0)
                Aggregate count#2 = sum(count#3)
                  Exchange Gather [count#3]
                    Fragment 1: intermediate, on each node
                      Aggregate count#3 = count(*)
                        Join Inner on o_buyer = c_id as keys1
                          Exchange Broadcast [o_buyer] with keys1
                            Fragment 2: leaf, on each node
                              Join Inner on o_day = n_id as keys0
                                Scan orders [o_buyer, o_day] divided by splits with o_day in keys0, o_buyer in keys1
                                Scan nation [n_id]
                          Scan customer [c_id, c_nation] divided by splits where c_nation = 3
        "#]],
    );
}

#[test]
fn tables_in_the_order_of_their_key_need_no_exchange() {
    check(
        "SELECT o_id, o_day, sum(l_price) FROM orders JOIN line ON o_id = l_order GROUP BY 1, 2",
        expect![[r#"
        Output o_id, o_day, sum
          Exchange Gather [o_id, o_day, sum]
            Fragment 1: leaf, on each node
              Map sum = sum#2
                Aggregate sum#2 = sum(sum#3) by o_id = o_id#2, o_day = o_day#2
                  Join Inner on o_id#2 = l_order as keys0
                    Scan orders [o_id#2, o_day#2] divided by o_id#2 with o_id#2 in keys0
                    Aggregate sum#3 = sum(l_price) by l_order = l_order#2
                      Scan line [l_order#2, l_price] divided by l_order#2
    "#]],
    );
}

#[test]
fn large_sides_are_partitioned() {
    check(
        "SELECT count(*) FROM orders FULL JOIN line ON o_total = l_price",
        expect![[r#"
        Output count
          Map count = coalesce(count#2::bigint, 0)
            Aggregate count#2 = sum(count#3)
              Exchange Gather [count#3]
                Fragment 1: intermediate, on each node
                  Aggregate count#3 = count(*)
                    Join Full on l_price = o_total
                      Exchange Hash l_price [l_price]
                        Fragment 2: leaf, on each node
                          Scan line [l_price] divided by splits
                      Exchange Hash o_total [o_total]
                        Fragment 3: leaf, on each node
                          Scan orders [o_total] divided by splits
    "#]],
    );
}

fn splits(count: u64) -> Vec<Split> {
    (0..count).map(|key| Split { key, rows: 100_000 + (key * 7919 % 40_000) as usize, hosts: Vec::new() }).collect()
}

fn sites(ids: std::ops::Range<u64>) -> Vec<Site<'static>> {
    ids.map(|id| Site { id, hosts: &[] }).collect()
}

/// The busiest site's rows over the mean.
fn imbalance(splits: &[Split], dealt: &[Vec<usize>]) -> f64 {
    let loads = Vec::from_iter(dealt.iter().map(|own| own.iter().map(|place| splits[*place].rows).sum::<usize>()));
    assert_eq!(dealt.iter().map(Vec::len).sum::<usize>(), splits.len());
    *loads.iter().max().unwrap() as f64 * loads.len() as f64 / loads.iter().sum::<usize>() as f64
}

/// `--release -- --nocapture` shows the time that `docs/cluster.md` gives.
#[test]
fn a_million_splits_load_a_thousand_nodes_evenly() {
    let (splits, sites) = (splits(1_000_000), sites(0..1000));
    let sql = "SELECT n_name, sum(l_price) FROM line JOIN orders ON o_id = l_order JOIN customer ON c_id = o_buyer
        JOIN nation ON n_id = c_nation GROUP BY 1 ORDER BY 2";
    let start = std::time::Instant::now();
    let plan = distribute(&plan(sql).unwrap(), sites.len(), 1000.0, &Shop, &Env::default()).unwrap();
    let dealt = deal(&splits, &sites);
    let (time, imbalance) = (start.elapsed(), imbalance(&splits, &dealt));
    println!("planned in {time:?}; the busiest node has {imbalance:.3} of the mean");
    assert!(plan.is_some() && imbalance < 1.03, "{imbalance}");
}

#[test]
fn few_splits_move_when_a_node_leaves() {
    let splits = splits(5000);
    let (before, after) = (deal(&splits, &sites(0..10)), deal(&splits, &sites(0..9)));
    let kept = after.iter().zip(&before).map(|(now, then)| now.iter().filter(|split| then.contains(split)).count());
    assert!(kept.sum::<usize>() > 4200, "a tenth has to move");
    assert!(imbalance(&splits, &after) < 1.03);
}

#[test]
fn a_split_goes_to_a_host_that_has_it_while_that_has_room() {
    let hosts = ["a", "b", "c"].map(|host| [host.to_owned()]);
    let sites = Vec::from_iter(hosts.iter().zip(0..).map(|(hosts, id)| Site { id, hosts }));
    let on = |key: u64, host: &str| Split { key, rows: 10, hosts: vec![host.into(), "elsewhere".into()] };
    assert_eq!(deal(&[on(0, "c"), on(1, "a"), on(2, "b")], &sites), [[1], [2], [0]]);
    let crowded = deal(&Vec::from_iter((0..30).map(|key| on(key, "a"))), &sites);
    assert_eq!((&crowded[0], crowded[1].len()), (&Vec::from_iter(0..10), 10));
}
