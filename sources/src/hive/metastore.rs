//! The few calls to Hive's metastore that reading needs, in Thrift's binary protocol. Numbers are its field ids.

use std::collections::{BTreeMap, HashMap};
use std::io::{self, BufReader, Read};
use std::time::Duration;

use parking_lot::Mutex;
use thrift::protocol::{
    TBinaryInputProtocol, TBinaryOutputProtocol, TFieldIdentifier, TInputProtocol, TListIdentifier, TMessageIdentifier,
    TMessageType, TOutputProtocol, TType,
};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::time::timeout;
use wimble_sql::{Cancel, Result, error};

use crate::block_on;
use crate::stores::CONNECT_TIME_MAX;

/// Listing many partitions takes a metastore a while.
const SILENCE_MAX: Duration = Duration::from_secs(120);
const IDLE_CONNECTIONS_MAX: usize = 4;
const ANSWER_BYTES_MAX: u64 = 256 << 20;
const DEPTH_MAX: usize = 32;
const PARTITIONS_AT_ONCE: usize = 300;

pub struct Metastore {
    /// Each as `host:port`, to be tried in turn.
    addresses: Vec<String>,
    idle: Mutex<Vec<TcpStream>>,
}

pub type Parameters = HashMap<String, String>;

/// With the values of its keys.
pub type Partition = (Vec<String>, Descriptor);

pub struct Table {
    pub kind: String,
    pub storage: Descriptor,
    /// Names and types, as are the columns.
    pub keys: Vec<(String, String)>,
    pub parameters: Parameters,
}

/// Where the files of a table or a partition are, and their format.
pub struct Descriptor {
    pub columns: Vec<(String, String)>,
    pub location: String,
    pub input_format: String,
    pub serde: String,
    pub serde_parameters: Parameters,
}

/// Any value. Those that no call here needs are `Other`.
#[derive(Default)]
enum Node {
    #[default]
    Other,
    Text(String),
    /// A map has its keys and values by turns.
    List(Vec<Node>),
    Struct(BTreeMap<i16, Node>),
}

enum Argument<'a> {
    Text(&'a str),
    Texts(&'a [&'a str]),
    /// A struct of texts.
    Request(&'a [&'a str]),
    NoLimit,
}

impl Node {
    fn read(input: &mut impl TInputProtocol, ty: TType, depth: usize) -> thrift::Result<Self> {
        let depth = depth.checked_sub(1).ok_or("the answer is nested too deeply")?;
        Ok(match ty {
            TType::String => Self::Text(String::from_utf8_lossy(&input.read_bytes()?).into_owned()),
            TType::List => {
                let TListIdentifier { element_type, size } = input.read_list_begin()?;
                Self::List((0..size).map(|_| Self::read(input, element_type, depth)).collect::<Result<_, _>>()?)
            }
            TType::Map => {
                let map = input.read_map_begin()?;
                let types = (0..map.size).flat_map(|_| [map.key_type, map.value_type]);
                Self::List(
                    types.map(|ty| Self::read(input, ty.unwrap_or(TType::Stop), depth)).collect::<Result<_, _>>()?,
                )
            }
            TType::Struct => {
                let mut fields = BTreeMap::new();
                while let field = input.read_field_begin()?
                    && field.field_type != TType::Stop
                {
                    fields.insert(field.id.unwrap_or(-1), Self::read(input, field.field_type, depth)?);
                }
                Self::Struct(fields)
            }
            other => input.skip(other).map(|()| Self::Other)?,
        })
    }

    fn field(&self, id: i16) -> &Self {
        if let Self::Struct(fields) = self { fields.get(&id).unwrap_or(&Self::Other) } else { &Self::Other }
    }

    fn text(&self) -> String {
        if let Self::Text(text) = self { text.clone() } else { String::new() }
    }

    fn items(&self) -> &[Self] {
        if let Self::List(items) = self { items } else { &[] }
    }

    fn texts(&self) -> Vec<String> {
        self.items().iter().map(Self::text).collect()
    }

    fn parameters(&self) -> Parameters {
        self.items().as_chunks().0.iter().map(|[key, value]| (key.text(), value.text())).collect()
    }

    fn columns(&self) -> Vec<(String, String)> {
        self.items().iter().map(|column| (column.field(1).text(), column.field(2).text())).collect()
    }

    fn descriptor(&self) -> Descriptor {
        Descriptor {
            columns: self.field(1).columns(),
            location: self.field(2).text(),
            input_format: self.field(3).text(),
            serde: self.field(7).field(2).text(),
            serde_parameters: self.field(7).field(3).parameters(),
        }
    }
}

fn encode(method: &str, arguments: &[Argument]) -> thrift::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    let mut out = TBinaryOutputProtocol::new(&mut bytes, true);
    out.write_message_begin(&TMessageIdentifier::new(method, TMessageType::Call, 1))?;
    for (argument, id) in arguments.iter().zip(1..) {
        let mut begin = |ty| out.write_field_begin(&TFieldIdentifier::new("", ty, id));
        match argument {
            Argument::Text(text) => begin(TType::String).and_then(|()| out.write_string(text))?,
            Argument::NoLimit => begin(TType::I16).and_then(|()| out.write_i16(-1))?,
            Argument::Request(texts) => {
                begin(TType::Struct)?;
                for (text, id) in texts.iter().zip(1..) {
                    out.write_field_begin(&TFieldIdentifier::new("", TType::String, id))?;
                    out.write_string(text)?;
                }
                out.write_field_stop()?;
            }
            Argument::Texts(texts) => {
                begin(TType::List)?;
                out.write_list_begin(&TListIdentifier::new(TType::String, texts.len() as i32))?;
                texts.iter().try_for_each(|text| out.write_string(text))?;
            }
        }
    }
    out.write_field_stop().map(|()| bytes)
}

/// A socket for Thrift's blocking reader, which a statement can cancel.
struct Channel<'a>(&'a mut TcpStream, &'a Cancel);

fn wait<T>(call: impl Future<Output = io::Result<T>>, time: Duration, cancel: &Cancel) -> io::Result<T> {
    block_on(async { timeout(time, call).await }, cancel).map_err(io::Error::other)??
}

impl Read for Channel<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        wait(self.0.read(buffer), SILENCE_MAX, self.1)
    }
}

fn exchange(stream: &mut TcpStream, request: &[u8], cancel: &Cancel) -> thrift::Result<(TMessageType, Node)> {
    wait(stream.write_all(request), SILENCE_MAX, cancel)?;
    let mut input = TBinaryInputProtocol::new(
        BufReader::with_capacity(64 << 10, Channel(stream, cancel)).take(ANSWER_BYTES_MAX),
        true,
    );
    Ok((input.read_message_begin()?.message_type, Node::read(&mut input, TType::Struct, DEPTH_MAX)?))
}

impl Metastore {
    pub fn new(addresses: Vec<String>) -> Self {
        Self { addresses, idle: Mutex::default() }
    }

    /// `absent` is the id of the exception that says that there is no such thing, for which this gives `None`.
    fn call(&self, method: &str, arguments: &[Argument], absent: Option<i16>, cancel: &Cancel) -> Result<Option<Node>> {
        let attempt = |stream: io::Result<TcpStream>| {
            let mut stream = stream?;
            let answer = exchange(&mut stream, &encode(method, arguments)?, cancel)?;
            let mut idle = self.idle.lock();
            idle.push(stream);
            idle.truncate(IDLE_CONNECTIONS_MAX);
            Ok::<_, thrift::Error>(answer)
        };
        // The metastore may have closed a connection that was idle.
        let idle = self.idle.lock().pop();
        let mut outcome = attempt(idle.ok_or_else(|| io::ErrorKind::NotConnected.into()));
        for address in &self.addresses {
            outcome = outcome.or_else(|_| attempt(wait(TcpStream::connect(address), CONNECT_TIME_MAX, cancel)));
        }
        cancel.check()?;
        let (kind, mut answer) = outcome.map_err(|error| {
            let reason = if let thrift::Error::Transport(error) = error { error.message } else { error.to_string() };
            error!(CONNECTION_FAILURE, "could not ask the metastore at {}: {reason}", self.addresses.join(" or "))
        })?;
        let first = if let Node::Struct(fields) = &mut answer { fields.pop_first() } else { None };
        match first.unwrap_or_default() {
            (0, result) if kind == TMessageType::Reply => Ok(Some(result)),
            (id, _) if kind == TMessageType::Reply && Some(id) == absent => Ok(None),
            (_, failure) => {
                Err(error!(IO_ERROR, "the metastore refused {method}: {}{}", failure.text(), failure.field(1).text()))
            }
        }
    }

    fn names(&self, method: &str, arguments: &[Argument], cancel: &Cancel) -> Result<Vec<String>> {
        Ok(self.call(method, arguments, None, cancel)?.unwrap_or_default().texts())
    }

    pub fn databases(&self, cancel: &Cancel) -> Result<Vec<String>> {
        self.names("get_all_databases", &[], cancel)
    }

    pub fn has_database(&self, database: &str, cancel: &Cancel) -> Result<bool> {
        Ok(self.call("get_database", &[Argument::Text(database)], Some(1), cancel)?.is_some())
    }

    pub fn tables(&self, database: &str, cancel: &Cancel) -> Result<Vec<String>> {
        self.names("get_all_tables", &[Argument::Text(database)], cancel)
    }

    pub fn table(&self, database: &str, name: &str, cancel: &Cancel) -> Result<Option<Table>> {
        let found = self.call("get_table_req", &[Argument::Request(&[database, name])], Some(2), cancel)?;
        Ok(found.as_ref().map(|result| result.field(1)).map(|table| Table {
            storage: table.field(7).descriptor(),
            keys: table.field(8).columns(),
            parameters: table.field(9).parameters(),
            kind: table.field(12).text(),
        }))
    }

    /// Such as `year=2024/region=us%2Fwest`.
    pub fn partition_names(&self, database: &str, table: &str, cancel: &Cancel) -> Result<Vec<String>> {
        self.names("get_partition_names", &[Argument::Text(database), Argument::Text(table), Argument::NoLimit], cancel)
    }

    pub fn partitions(&self, database: &str, table: &str, names: &[&str], cancel: &Cancel) -> Result<Vec<Partition>> {
        let mut partitions = Vec::new();
        for names in names.chunks(PARTITIONS_AT_ONCE) {
            let arguments = [Argument::Text(database), Argument::Text(table), Argument::Texts(names)];
            let found = self.call("get_partitions_by_names", &arguments, None, cancel)?.unwrap_or_default();
            partitions.extend(
                found.items().iter().map(|partition| (partition.field(1).texts(), partition.field(6).descriptor())),
            );
        }
        Ok(partitions)
    }
}
