//! Encodes messages and rows into one outgoing buffer. Writing blocks, which is the back-pressure on a query.

use std::io;

use bytes::BytesMut;
use pgwire::messages::Message;
use pgwire::messages::copy::{CopyDone, CopyInResponse, CopyOutResponse, MESSAGE_TYPE_BYTE_COPY_DATA};
use pgwire::messages::data::{FieldDescription, MESSAGE_TYPE_BYTE_DATA_ROW, RowDescription};
use pgwire::messages::response::{CommandComplete, EmptyQueryResponse, ErrorResponse, NoticeResponse};
use wimble_sql::{Field, Result, SqlError, error};

use super::channel::Channel;
use super::lost_connection;
use crate::catalog::Origin;
use crate::session::{Formats, Heading, Notice, Row, Sink};

/// Enough to make the cost of a system call small, and little enough that first rows leave at once.
const SEND_BYTES: usize = 64 << 10;
/// Clients refuse to read a longer error message.
const REPORT_FIELD_BYTES_MAX: usize = 8000;

pub struct Writer<'a> {
    channel: &'a Channel<'a>,
    buffer: Vec<u8>,
    /// How much of the buffer is whole messages. A failure while encoding leaves a part of one after them.
    whole: usize,
    scratch: BytesMut,
}

impl<'a> Writer<'a> {
    pub fn new(channel: &'a Channel<'a>) -> Self {
        Self { channel, buffer: Vec::new(), whole: 0, scratch: BytesMut::new() }
    }

    pub fn put(&mut self, message: impl Message) -> Result<()> {
        self.scratch.clear();
        message.encode(&mut self.scratch).map_err(|error| error!(PROGRAM_LIMIT_EXCEEDED, "cannot reply: {error}"))?;
        self.buffer.truncate(self.whole);
        self.buffer.extend_from_slice(&self.scratch);
        self.end_message()
    }

    /// Encodes a message's body in place.
    #[inline]
    fn put_with(&mut self, kind: u8, body: impl FnOnce(&mut Vec<u8>) -> Result<()>) -> Result<()> {
        self.buffer.extend_from_slice(&[kind, 0, 0, 0, 0]);
        body(&mut self.buffer)?;
        let message = &mut self.buffer[self.whole + 1..];
        let length =
            i32::try_from(message.len()).map_err(|_| error!(PROGRAM_LIMIT_EXCEEDED, "a row is too long to send"))?;
        message[..4].copy_from_slice(&length.to_be_bytes());
        self.end_message()
    }

    #[inline]
    fn end_message(&mut self) -> Result<()> {
        self.whole = self.buffer.len();
        if self.whole >= SEND_BYTES { self.send_all() } else { Ok(()) }
    }

    pub fn send_all(&mut self) -> Result<()> {
        self.flush().map_err(lost_connection)
    }

    pub fn flush(&mut self) -> io::Result<()> {
        let written = self.channel.send(&self.buffer[..self.whole]);
        self.buffer.clear();
        self.buffer.shrink_to(4 * SEND_BYTES);
        self.whole = 0;
        written
    }

    /// If the connection is lost, the next write reports it.
    pub fn error(&mut self, severity: &str, error: &SqlError) {
        _ = self.put(ErrorResponse::new(report_fields(severity, error)));
    }
}

impl Sink for Writer<'_> {
    fn describe(&mut self, heading: &Heading, formats: &Formats) -> Result<()> {
        let describe = |(index, Field { name, ty }): (usize, &Field)| {
            let format = formats.is_binary(index).into();
            let Origin { table, column } = heading.origin(index).unwrap_or_default();
            FieldDescription::new(
                name.replace('\0', " "),
                table.cast_signed(),
                column,
                ty.oid(),
                ty.size(),
                ty.typmod(),
                format,
            )
        };
        self.put(RowDescription::new(heading.iter().enumerate().map(describe).collect()))
    }

    fn row(&mut self, row: Row, formats: &Formats) -> Result<()> {
        self.put_with(MESSAGE_TYPE_BYTE_DATA_ROW, |out| row.write_tuple(formats, out))
    }

    fn start_copy(&mut self, columns: usize, binary: bool) -> Result<()> {
        self.put(CopyOutResponse::new(binary.into(), columns as i16, vec![binary.into(); columns]))
    }

    fn start_copy_in(&mut self, columns: usize, binary: bool) -> Result<()> {
        self.put(CopyInResponse::new(binary.into(), columns as i16, vec![binary.into(); columns]))?;
        self.send_all()
    }

    fn copy_data(&mut self, write: &mut dyn FnMut(&mut Vec<u8>) -> Result<()>) -> Result<()> {
        self.put_with(MESSAGE_TYPE_BYTE_COPY_DATA, write)
    }

    fn end_copy(&mut self) -> Result<()> {
        self.put(CopyDone::new())
    }

    fn complete(&mut self, tag: Option<String>) -> Result<()> {
        match tag {
            Some(tag) => self.put(CommandComplete::new(tag)),
            None => self.put(EmptyQueryResponse::new()),
        }
    }

    fn notice(&mut self, notice: &Notice) {
        _ = self.put(NoticeResponse::new(report_fields(notice.severity.name(), &notice.report)));
    }
}

fn report_fields(severity: &str, report: &SqlError) -> Vec<(u8, String)> {
    let position = report.position.map(|position| position.to_string());
    let fields = [
        (b'S', Some(severity)),
        (b'V', Some(severity)),
        (b'C', Some(report.state.0)),
        (b'M', Some(&report.message)),
        (b'D', report.detail.as_deref()),
        (b'H', report.hint.as_deref()),
        (b'P', position.as_deref()),
        (b'W', report.context.as_deref()),
    ];
    // A message may quote a file's bytes, and a NUL would end it early.
    let fit = |text: &str| text[..text.floor_char_boundary(REPORT_FIELD_BYTES_MAX)].replace('\0', "\\0");
    fields.into_iter().filter_map(|(code, text)| Some((code, fit(text?)))).collect()
}
