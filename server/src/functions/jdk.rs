//! Compiles `HiveHelper.java` when it is first needed, and starts it.

use std::env;
use std::fs::{self, File};
use std::io::{self, Read};
use std::os::fd::OwnedFd;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use parking_lot::Mutex;
use tempfile::TempDir;
use wimble_sql::{Result, SqlError, error};

use super::routine::{TICK, Watch};

const SOURCE: &str = include_str!("HiveHelper.java");
/// Hive's registry of functions, which every `UDF` needs, names this interface. Spark ships Hive without it.
/// It comes last in the classpath, so the real one wins.
const STAND_IN: &str =
    "package org.apache.hadoop.hive.llap.security; public interface LlapSigner { interface Signable {} }";
/// Hive was written for Java 8, and reaches into these.
const OPENED_PACKAGES: [&str; 6] = ["io", "lang", "lang.reflect", "net", "nio", "util"];
const NEEDS: &str = "Hive functions need a JDK of version 17 or later, in JAVA_HOME or on the PATH, \
    and Hive's and Hadoop's jars in --hive-classpath.";

pub struct Jdk {
    classpath: Vec<PathBuf>,
    /// The compiler, once it has left the helper's classes in its folder.
    compiled: Mutex<Option<Process>>,
}

/// It is killed when it is dropped.
pub(super) struct Process {
    child: Child,
    /// Has its input files, and what it prints.
    folder: TempDir,
}

impl Jdk {
    /// A folder in the classpath stands for the jars in it.
    pub fn new(classpath: &Path) -> Self {
        let entries = env::split_paths(classpath).map(|entry| if entry.is_dir() { entry.join("*") } else { entry });
        Self { classpath: entries.collect(), compiled: Mutex::default() }
    }

    pub(super) fn start_helper(
        &self,
        (class, jar): (&str, Option<Vec<u8>>),
        heap_bytes: usize,
        socket: OwnedFd,
        watch: &Watch,
    ) -> Result<Process> {
        let classes = self.classes(watch)?;
        self.spawn("java", |java, folder, classpath| {
            classpath.push(classes);
            jar.map_or(Ok(()), |jar| fs::write(classpath.push_mut(folder.join("function.jar")), jar))?;
            java.args(OPENED_PACKAGES.map(|package| format!("--add-opens=java.base/java.{package}=ALL-UNNAMED")))
                .args([&*format!("-Xmx{}k", heap_bytes >> 10), "-XX:+UseSerialGC", "-Duser.timezone=UTC"])
                .stdin(socket);
            Ok(vec!["HiveHelper".into(), class.into()])
        })
    }

    fn classes(&self, watch: &Watch) -> Result<PathBuf> {
        let mut compiled = loop {
            watch.check()?;
            if let Some(compiled) = self.compiled.try_lock_for(TICK) {
                break compiled;
            }
        };
        // The system may have cleared its temporary files.
        if let Some(javac) = compiled.as_ref().filter(|javac| javac.folder.path().join("HiveHelper.class").exists()) {
            return Ok(javac.folder.path().into());
        }
        let mut javac = self.spawn("javac", |javac, folder, _| {
            let sources = [("HiveHelper.java", SOURCE), ("LlapSigner.java", STAND_IN)];
            javac.arg("-d").arg(folder);
            javac
                .args(["-J-XX:TieredStopAtLevel=1", "-J-XX:+UseSerialGC", "-proc:none", "-nowarn"])
                .stdin(Stdio::null());
            sources.iter().map(|(name, text)| fs::write(folder.join(name), text).map(|()| folder.join(name))).collect()
        })?;
        while javac.is_running() {
            watch.check()?;
            std::thread::sleep(TICK);
        }
        match javac.child.wait() {
            Ok(status) if status.success() => Ok(compiled.insert(javac).folder.path().into()),
            _ => Err(javac.explain(error!(EXTERNAL_ROUTINE_INVOCATION_EXCEPTION, "could not compile against Hive"))),
        }
    }

    /// `prepare` takes the process's folder and its classpath, and gives the arguments that come last.
    fn spawn(
        &self,
        program: &str,
        prepare: impl FnOnce(&mut Command, &Path, &mut Vec<PathBuf>) -> io::Result<Vec<PathBuf>>,
    ) -> Result<Process> {
        let spawn = || -> io::Result<_> {
            let (folder, mut classpath) = (TempDir::with_prefix("wimble-hive-")?, self.classpath.clone());
            let path =
                env::var_os("JAVA_HOME").map_or(program.into(), |home| Path::new(&home).join("bin").join(program));
            let (mut command, log) = (Command::new(path), File::create(folder.path().join("log"))?);
            // The server's environment may hold credentials.
            command.env_clear().envs(env::var_os("PATH").map(|path| ("PATH", path))).env("LC_ALL", "C.UTF-8");
            let last = prepare(&mut command, folder.path(), &mut classpath)?;
            command.arg("-cp").arg(env::join_paths(classpath).map_err(io::Error::other)?).args(last);
            Ok(Process { child: command.stdout(log.try_clone()?).stderr(log).spawn()?, folder })
        };
        spawn().map_err(|error| {
            error!(EXTERNAL_ROUTINE_INVOCATION_EXCEPTION, "could not start {program}: {error}").hint(NEEDS)
        })
    }
}

impl Process {
    pub fn is_running(&mut self) -> bool {
        matches!(self.child.try_wait(), Ok(None))
    }

    /// Adds what it printed, if anything.
    pub fn explain(&self, error: SqlError) -> SqlError {
        const SHOWN_BYTES_MAX: u64 = 600;
        let mut log = Vec::new();
        match File::open(self.folder.path().join("log"))
            .and_then(|file| file.take(SHOWN_BYTES_MAX).read_to_end(&mut log))
        {
            Ok(1..) => error
                .detail(format!("It printed: {}", String::from_utf8_lossy(&log).replace('\0', "").trim()))
                .hint(NEEDS),
            _ => error,
        }
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        _ = self.child.kill();
        _ = self.child.wait();
    }
}
