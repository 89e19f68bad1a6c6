//! A session in this process, with no server.

use std::io;
use std::path::PathBuf;
use std::sync::Arc;

use wimble_sql::Result;

use super::{Connection, Data, Side};
use crate::Config;
use crate::auth::Credential;
use crate::database::Access;
use crate::engine::Engine;
use crate::output::Printer;
use crate::session::{Backend, Formats, Heading, Input, Interruption, Login, Notice, Row, Session, Sink, Status};

pub struct Embedded {
    session: Session,
    side: Arc<Neighbour>,
    dir: PathBuf,
}

struct Neighbour {
    engine: Arc<Engine>,
    backend: Arc<Backend>,
}

fn open_session(engine: &Arc<Engine>, settings: Vec<(String, String)>) -> Result<Session> {
    let login = Login {
        user: engine.owner.clone(),
        credential: Credential::OWNER,
        database: "wimble".into(),
        addresses: None,
        settings,
    };
    Session::open(engine.clone(), login)
}

impl Embedded {
    pub fn open(config: &Config, access: Access) -> anyhow::Result<Self> {
        let engine = Engine::new(config, access)?;
        let session = open_session(&engine, Vec::new())?;
        let side = Arc::new(Neighbour { engine, backend: session.backend().clone() });
        Ok(Self { session, side, dir: config.served_dir()? })
    }

    /// Runs a script as `wimble query` does. Says whether it succeeded.
    pub fn run_once(mut self, sql: &str, mut printer: Printer) -> bool {
        let (side, meter) = (self.side.clone(), printer.meter.clone());
        let result =
            meter.during(move || side.progress(), || self.session.run(sql, &mut Input(io::stdin()), &mut printer));
        printer.conclude(result.and_then(|()| super::check_ended(self.session.status())), sql, 1)
    }
}

impl Connection for Embedded {
    fn run(&mut self, sql: &str, data: &mut Data, printer: &mut Printer) -> Result<()> {
        let result = self.session.run(sql, data, printer).inspect_err(|_| self.session.abort());
        self.session.deliver_notices(printer);
        result.and(self.session.sync())
    }

    fn status(&self) -> Status {
        self.session.status()
    }

    fn is_closed(&self) -> bool {
        self.side.backend.check_alive().is_err()
    }

    fn describe(&self) -> String {
        format!("on the files in {}", self.dir.display())
    }

    fn side(&self) -> Arc<dyn Side> {
        self.side.clone()
    }
}

impl Side for Neighbour {
    fn cancel(&self) {
        self.backend.interrupt(Interruption::Canceled);
    }

    fn progress(&self) -> Option<f64> {
        let queries = self.engine.profiles.list();
        queries.iter().find(|query| query.pid == self.backend.pid && query.end.is_none()).map(|query| query.progress)
    }

    fn rows(&self, sql: &str) -> Vec<Vec<String>> {
        let (settings, mut rows) =
            (vec![("statement_timeout".into(), super::SIDE_TIMEOUT.as_millis().to_string())], Rows::default());
        let ran = open_session(&self.engine, settings).and_then(|mut session| {
            session.make_internal();
            session.run(sql, &mut Input(io::stdin()), &mut rows)
        });
        ran.map(|()| rows.0).unwrap_or_default()
    }
}

#[derive(Default)]
struct Rows(Vec<Vec<String>>);

impl Sink for Rows {
    fn describe(&mut self, _: &Heading, _: &Formats) -> Result<()> {
        Ok(())
    }

    fn row(&mut self, row: Row, _: &Formats) -> Result<()> {
        let text = |column| {
            let mut text = Vec::new();
            row.write_text(column, &mut text);
            String::from_utf8_lossy(&text).into()
        };
        self.0.push((0..row.fields.len()).map(text).collect());
        Ok(())
    }

    fn complete(&mut self, _: Option<String>) -> Result<()> {
        Ok(())
    }

    fn notice(&mut self, _: &Notice) {}

    fn start_copy(&mut self, _: usize, _: bool) -> Result<()> {
        unreachable!("it is given only queries")
    }

    fn start_copy_in(&mut self, _: usize, _: bool) -> Result<()> {
        unreachable!("it is given only queries")
    }

    fn copy_data(&mut self, _: &mut dyn FnMut(&mut Vec<u8>) -> Result<()>) -> Result<()> {
        unreachable!("it is given only queries")
    }

    fn end_copy(&mut self) -> Result<()> {
        unreachable!("it is given only queries")
    }
}
