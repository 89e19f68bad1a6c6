//! The parts of ORC's Protocol Buffers messages that reading needs.

use prost::{Enumeration, Message};

#[derive(Message)]
pub struct PostScript {
    #[prost(uint64, tag = "1")]
    pub footer_length: u64,
    #[prost(int32, tag = "2")]
    pub compression: i32,
    #[prost(uint64, tag = "3")]
    pub block_bytes: u64,
    #[prost(uint64, tag = "5")]
    pub metadata_length: u64,
}

#[derive(Message)]
pub struct Footer {
    #[prost(message, repeated, tag = "3")]
    pub stripes: Vec<Stripe>,
    /// The tree of types, each before its children.
    #[prost(message, repeated, tag = "4")]
    pub types: Vec<Node>,
    /// 0 is the Java library.
    #[prost(uint32, tag = "9")]
    pub writer: u32,
    #[prost(bytes, optional, tag = "10")]
    pub encryption: Option<Vec<u8>>,
    /// 0 is unknown, 1 is Julian before 1582, and 2 is Gregorian throughout.
    #[prost(int32, tag = "11")]
    pub calendar: i32,
}

#[derive(Message)]
pub struct Stripe {
    #[prost(uint64, tag = "1")]
    pub offset: u64,
    #[prost(uint64, tag = "2")]
    pub index_length: u64,
    #[prost(uint64, tag = "3")]
    pub data_length: u64,
    #[prost(uint64, tag = "4")]
    pub footer_length: u64,
    #[prost(uint64, tag = "5")]
    pub rows: u64,
}

#[derive(Message)]
pub struct Node {
    #[prost(int32, tag = "1")]
    pub kind: i32,
    #[prost(uint32, repeated, tag = "2")]
    pub children: Vec<u32>,
    #[prost(string, repeated, tag = "3")]
    pub names: Vec<String>,
    #[prost(uint32, tag = "5")]
    pub precision: u32,
    #[prost(uint32, tag = "6")]
    pub scale: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Enumeration)]
pub enum Kind {
    Boolean = 0,
    Byte = 1,
    Short = 2,
    Int = 3,
    Long = 4,
    Float = 5,
    Double = 6,
    String = 7,
    Binary = 8,
    Timestamp = 9,
    List = 10,
    Map = 11,
    Struct = 12,
    Union = 13,
    Decimal = 14,
    Date = 15,
    Varchar = 16,
    Char = 17,
    Instant = 18,
}

#[derive(Message)]
pub struct StripeFooter {
    #[prost(message, repeated, tag = "1")]
    pub streams: Vec<Stream>,
    #[prost(message, repeated, tag = "2")]
    pub encodings: Vec<Encoding>,
    #[prost(string, tag = "3")]
    pub time_zone: String,
}

#[derive(Message)]
pub struct Stream {
    #[prost(int32, tag = "1")]
    pub kind: i32,
    #[prost(uint32, tag = "2")]
    pub column: u32,
    #[prost(uint64, tag = "3")]
    pub length: u64,
}

pub const PRESENT: i32 = 0;
pub const DATA: i32 = 1;
pub const LENGTH: i32 = 2;
pub const DICTIONARY_DATA: i32 = 3;
pub const SECONDARY: i32 = 5;

#[derive(Message)]
pub struct Encoding {
    /// Bit 0 says that there is a dictionary, and bit 1 that runs are of the second version.
    #[prost(int32, tag = "1")]
    pub kind: i32,
    #[prost(uint32, tag = "2")]
    pub dictionary_size: u32,
}

#[derive(Message)]
pub struct Metadata {
    #[prost(message, repeated, tag = "1")]
    pub stripes: Vec<StripeStatistics>,
}

#[derive(Message)]
pub struct StripeStatistics {
    #[prost(message, repeated, tag = "1")]
    pub columns: Vec<Statistics>,
}

#[derive(Message)]
pub struct Statistics {
    #[prost(message, tag = "2")]
    pub integers: Option<Extremes>,
    #[prost(message, tag = "7")]
    pub dates: Option<Extremes>,
}

#[derive(Message)]
pub struct Extremes {
    #[prost(sint64, optional, tag = "1")]
    pub min: Option<i64>,
    #[prost(sint64, optional, tag = "2")]
    pub max: Option<i64>,
}
