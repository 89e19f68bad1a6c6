//! The tables that the plans read. They have statistics and no rows.

use std::sync::Arc;

use wimble_planner::catalog::{
    Catalog, ColumnPath, ColumnStatistics, Statistics, TableColumn, TableId, TableRequest, TableSource,
};
use wimble_sql::{Field, Result, Type, Value, error};

pub struct Shop;

const TABLES: [(&str, f64); 5] = [("nation", 25.0), ("customer", 1e5), ("orders", 1e6), ("line", 4e6), ("part", 2e4)];

/// Each column's name, type and number of distinct values.
fn columns(table: TableId) -> Vec<(&'static str, Type, f64)> {
    use Type::{Int4, Text};
    let money = Type::Decimal { precision: 12, scale: 2 };
    let address = Type::Struct([Field::new("city", Text), Field::new("street", Text)].into());
    match TABLES[table.0 as usize].0 {
        "nation" => vec![("n_id", Int4, 25.0), ("n_name", Text, 25.0)],
        "customer" => {
            vec![("c_id", Int4, 1e5), ("c_name", Text, 1e5), ("c_nation", Int4, 25.0), ("c_address", address, 1e5)]
        }
        "orders" => vec![("o_id", Int4, 1e6), ("o_buyer", Int4, 1e5), ("o_day", Int4, 1e3), ("o_total", money, 5e5)],
        "line" => vec![("l_order", Int4, 1e6), ("l_part", Int4, 2e4), ("l_count", Int4, 50.0), ("l_price", money, 1e5)],
        _ => vec![("p_id", Int4, 2e4), ("p_brand", Text, 100.0)],
    }
}

impl Catalog for Shop {
    fn table(&self, request: &TableRequest) -> Result<TableSource> {
        let name = &request.name[0].text;
        let place = TABLES
            .iter()
            .position(|(known, _)| known == name)
            .ok_or_else(|| error!(UNDEFINED_TABLE, "no table {name}"))?;
        let id = TableId(place as u32);
        let columns = columns(id).into_iter().map(|(name, ty, _)| TableColumn {
            name: name.into(),
            ty,
            hidden: false,
            any_case: true,
            inferred: false,
            ragged: true,
        });
        Ok(TableSource::Table { id, columns: columns.collect() })
    }

    fn directories(&self, _: &str, _: Option<&str>) -> Result<Vec<String>> {
        Ok(Vec::new())
    }
}

impl Statistics for Shop {
    fn rows(&self, table: TableId) -> f64 {
        TABLES[table.0 as usize].1
    }

    fn column(&self, table: TableId, path: &ColumnPath) -> ColumnStatistics {
        let (_, ty, distinct) = columns(table).swap_remove(path[0] as usize);
        let (min, max) = (ty == Type::Int4).then_some((Value::Int(1), Value::Int(distinct as i64))).unzip();
        ColumnStatistics { distinct: Some(distinct), min, max, ..ColumnStatistics::default() }
    }

    fn sample(&self, _: TableId, _: &ColumnPath) -> Option<Arc<[Value]>> {
        None
    }
}
