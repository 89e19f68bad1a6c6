//! `BACKUP` and `RESTORE`. The archive travels as the data of `COPY` does.

use std::io::{self, BufWriter, Write};

use wimble_sql::{Result, SqlError, bail};
use wimble_storage::write::write_error;

use super::command::Reply;
use super::{Backend, CopyInput, Session, Sink};
use crate::auth::INCIDENTAL_KINDS;

const MESSAGE_BYTES: usize = 256 << 10;

struct Messages<'a, S>(&'a mut S, &'a Backend);

impl<S: Sink> Write for Messages<'_, S> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let bytes = &bytes[..bytes.len().min(MESSAGE_BYTES)];
        let sent = self.1.check_interrupted().and_then(|()| {
            self.0.copy_data(&mut |out| {
                out.extend_from_slice(bytes);
                Ok(())
            })
        });
        sent.map(|()| bytes.len()).map_err(io::Error::other)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Session {
    pub(super) fn start_backup(&mut self, takes_last_known: bool) -> Result<Reply> {
        self.backend.require_admin("take a backup")?;
        if !takes_last_known {
            let hint =
                |error: SqlError| error.hint("If the majority is lost for good, use wimble backup --last-known.");
            self.backend.check_up_to_date().map_err(hint)?;
        }
        self.engine.gate.audit.session("backup", &self.backend, "");
        Ok(Reply::Backup)
    }

    /// Gives the command's tag.
    pub(super) fn send_backup(&mut self, sink: &mut impl Sink) -> Result<String> {
        sink.start_copy(0, true)?;
        let out = BufWriter::with_capacity(MESSAGE_BYTES, Messages(sink, &self.backend));
        let tables = self.engine.database.back_up(&INCIDENTAL_KINDS, out)?;
        sink.end_copy().map(|()| format!("COPY {tables}"))
    }

    pub(super) fn start_restore(&mut self) -> Result<Reply> {
        self.backend.require_admin("restore a backup")?;
        if self.begin_implicitly().is_block {
            bail!(ACTIVE_SQL_TRANSACTION, "RESTORE cannot run inside a transaction block");
        }
        if self.backend.settings.lock().transaction_modes().read_only == Some(true) {
            bail!(READ_ONLY_SQL_TRANSACTION, "cannot execute RESTORE in a read-only transaction");
        }
        self.backend.check_up_to_date()?;
        self.engine.database.check_owned()?;
        self.engine.database.latest().require_blank(&INCIDENTAL_KINDS).map(|()| Reply::Restore)
    }

    pub(super) fn receive_backup(&mut self, input: &mut impl CopyInput, sink: &mut impl Sink) -> Result<String> {
        let failed = |error| write_error(&self.engine.scratch_dir, &error);
        let (mut archive, mut data) = (tempfile::tempfile_in(&self.engine.scratch_dir).map_err(failed)?, Vec::new());
        sink.start_copy_in(0, true)?;
        let mut has_more = true;
        while has_more {
            has_more = input.read(&mut data)?;
            self.backend.check_interrupted()?;
            archive.write_all(&data).map_err(failed)?;
            data.clear();
        }
        let tables = self.engine.database.restore_from(archive, &INCIDENTAL_KINDS)?;
        self.engine.gate.audit.session("access changed", &self.backend, "RESTORE");
        Ok(format!("COPY {tables}"))
    }
}
