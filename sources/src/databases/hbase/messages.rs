//! The messages of HBase's protocol that Wimble uses, with only the fields that it uses.

use prost::Message;

#[derive(Clone, Message)]
pub struct ConnectionHeader {
    #[prost(message, required, tag = 1)]
    pub user: Named,
    #[prost(string, tag = 2)]
    pub service: String,
    #[prost(string, tag = 3)]
    pub cell_codec: String,
}

/// Any message that starts with some bytes, such as a user, a namespace or a column family.
#[derive(Clone, Message)]
pub struct Named {
    #[prost(bytes, required, tag = 1)]
    pub name: Vec<u8>,
}

#[derive(Clone, Message)]
pub struct RequestHeader {
    #[prost(uint32, required, tag = 1)]
    pub call_id: u32,
    #[prost(string, tag = 3)]
    pub method: String,
    #[prost(bool, tag = 4)]
    pub has_request: bool,
}

#[derive(Clone, Message)]
pub struct ResponseHeader {
    #[prost(message, optional, tag = 2)]
    pub exception: Option<Exception>,
}

#[derive(Clone, Message)]
pub struct Exception {
    #[prost(string, tag = 1)]
    pub class: String,
    #[prost(string, tag = 2)]
    pub stack_trace: String,
    #[prost(bool, tag = 5)]
    pub do_not_retry: bool,
}

/// What ZooKeeper holds of the master, or of the server of `hbase:meta`.
#[derive(Clone, Message)]
pub struct Placement {
    #[prost(message, required, tag = 1)]
    pub server: ServerName,
}

#[derive(Clone, Message)]
pub struct ServerName {
    #[prost(string, tag = 1)]
    pub host: String,
    #[prost(uint32, tag = 2)]
    pub port: u32,
}

#[derive(Clone, Message)]
pub struct TableName {
    #[prost(bytes, required, tag = 1)]
    pub namespace: Vec<u8>,
    #[prost(bytes, required, tag = 2)]
    pub name: Vec<u8>,
}

#[derive(Clone, Message)]
pub struct ListNamespacesResponse {
    #[prost(message, repeated, tag = 1)]
    pub namespaces: Vec<Named>,
}

#[derive(Clone, Message)]
pub struct TableNamesRequest {
    #[prost(bool, tag = 2)]
    pub include_system_tables: bool,
    #[prost(string, tag = 3)]
    pub namespace: String,
}

#[derive(Clone, Message)]
pub struct TableNames {
    #[prost(message, repeated, tag = 1)]
    pub tables: Vec<TableName>,
}

#[derive(Clone, Message)]
pub struct TableDescriptors {
    #[prost(message, repeated, tag = 1)]
    pub tables: Vec<TableDescriptor>,
}

#[derive(Clone, Message)]
pub struct TableDescriptor {
    #[prost(message, repeated, tag = 3)]
    pub families: Vec<Named>,
}

#[derive(Clone, Message)]
pub struct RegionInfo {
    #[prost(bytes, tag = 3)]
    pub start: Vec<u8>,
    #[prost(bytes, tag = 4)]
    pub end: Vec<u8>,
    #[prost(bool, tag = 5)]
    pub is_offline: bool,
    #[prost(bool, tag = 6)]
    pub is_split: bool,
    #[prost(int32, tag = 7)]
    pub replica: i32,
}

#[derive(Clone, Message)]
pub struct ScanRequest {
    #[prost(message, optional, tag = 1)]
    pub region: Option<RegionSpecifier>,
    #[prost(message, optional, tag = 2)]
    pub scan: Option<Scan>,
    #[prost(uint64, optional, tag = 3)]
    pub scanner: Option<u64>,
    #[prost(uint32, required, tag = 4)]
    pub rows: u32,
    #[prost(bool, tag = 5)]
    pub close: bool,
    #[prost(uint64, optional, tag = 6)]
    pub sequence: Option<u64>,
    #[prost(bool, tag = 7)]
    pub handles_partial_rows: bool,
    #[prost(bool, tag = 8)]
    pub handles_heartbeats: bool,
}

#[derive(Clone, Message)]
pub struct RegionSpecifier {
    #[prost(int32, required, tag = 1)]
    pub kind: i32,
    #[prost(bytes, required, tag = 2)]
    pub value: Vec<u8>,
}

#[derive(Clone, Message)]
pub struct Scan {
    #[prost(message, repeated, tag = 1)]
    pub columns: Vec<Column>,
    #[prost(bytes, tag = 3)]
    pub start: Vec<u8>,
    #[prost(bytes, tag = 4)]
    pub stop: Vec<u8>,
    #[prost(message, optional, tag = 5)]
    pub filter: Option<Instance>,
    #[prost(uint64, tag = 10)]
    pub bytes_max: u64,
}

#[derive(Clone, Message)]
pub struct Column {
    #[prost(bytes, required, tag = 1)]
    pub family: Vec<u8>,
    #[prost(bytes, repeated, tag = 2)]
    pub qualifiers: Vec<Vec<u8>>,
}

#[derive(Clone, Message)]
pub struct ScanResponse {
    #[prost(uint64, optional, tag = 2)]
    pub scanner: Option<u64>,
    #[prost(bool, optional, tag = 3)]
    pub has_more: Option<bool>,
    #[prost(bool, repeated, tag = 7)]
    pub is_partial: Vec<bool>,
    #[prost(bool, optional, tag = 8)]
    pub has_more_in_region: Option<bool>,
}

/// A filter or a comparator: a Java class, and the message that it is made from.
#[derive(Clone, Message)]
pub struct Instance {
    #[prost(string, required, tag = 1)]
    pub class: String,
    #[prost(bytes, required, tag = 2)]
    pub state: Vec<u8>,
}

#[derive(Clone, Message)]
pub struct FilterList {
    #[prost(int32, required, tag = 1)]
    pub operator: i32,
    #[prost(message, repeated, tag = 2)]
    pub filters: Vec<Instance>,
}

/// The state of a filter on a cell's family or qualifier.
#[derive(Clone, Message)]
pub struct NameFilter {
    #[prost(message, required, tag = 1)]
    pub comparison: Comparison,
}

#[derive(Clone, Message)]
pub struct Comparison {
    #[prost(int32, required, tag = 1)]
    pub operator: i32,
    #[prost(message, required, tag = 2)]
    pub comparator: Instance,
}

#[derive(Clone, Message)]
pub struct BinaryComparator {
    #[prost(message, required, tag = 1)]
    pub value: Named,
}

#[derive(Clone, Message)]
pub struct KeyOnlyFilter {
    #[prost(bool, required, tag = 1)]
    pub length_as_value: bool,
}

#[derive(Clone, Message)]
pub struct ValueFilter {
    #[prost(bytes, required, tag = 1)]
    pub family: Vec<u8>,
    #[prost(bytes, required, tag = 2)]
    pub qualifier: Vec<u8>,
    #[prost(int32, required, tag = 3)]
    pub operator: i32,
    #[prost(message, required, tag = 4)]
    pub comparator: Instance,
    #[prost(bool, tag = 5)]
    pub drops_missing: bool,
    #[prost(bool, tag = 6)]
    pub latest_only: bool,
}

#[derive(Clone, Message)]
pub struct RowRanges {
    #[prost(message, repeated, tag = 1)]
    pub ranges: Vec<RowRange>,
}

#[derive(Clone, Message)]
pub struct RowRange {
    #[prost(bytes, required, tag = 1)]
    pub start: Vec<u8>,
    #[prost(bool, required, tag = 2)]
    pub includes_start: bool,
    #[prost(bytes, required, tag = 3)]
    pub stop: Vec<u8>,
    #[prost(bool, required, tag = 4)]
    pub includes_stop: bool,
}
