//! The `wimble` binary, run as a user runs it.

mod failures;
mod shell;
mod terminal;

use std::fs;
use std::io::{BufRead, BufReader};
use std::os::unix::fs::PermissionsExt;
use std::process::{Command, Stdio};

use expect_test::expect;
use tempfile::TempDir;

const SAMPLES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../samples");

/// It runs in `home`, and keeps its state there.
fn wimble(home: &TempDir, args: &[&str]) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_wimble"));
    command.args(args).env_clear().env("HOME", home.path()).current_dir(home);
    command
}

/// The output, then the errors, then the exit status.
fn outcome(command: &mut Command) -> String {
    let output = command.output().unwrap();
    format!(
        "{}[{}]",
        String::from_utf8([output.stdout, output.stderr].concat()).unwrap(),
        output.status.code().unwrap()
    )
}

fn query(args: &[&str]) -> String {
    outcome(wimble(&TempDir::new().unwrap(), &["query", "--dir", SAMPLES]).args(args))
}

#[test]
fn query_prints_each_format() {
    let sql = r#"SELECT c.id, name, country, tags FROM customers c LEFT JOIN orders ON customer_id = c.id WHERE c.id > 3 ORDER BY 1"#;
    expect![[r#"
         id |     name     | country |  tags
        ----+--------------+---------+--------
          4 | Diaz, Elena  | Spain   | {gift}
          5 | Farah Haddad |         |
        (2 rows)
        [0]"#]]
    .assert_eq(&query(&[sql]));
    expect![[r#"
        id,name,country,tags
        4,"Diaz, Elena",Spain,{gift}
        5,Farah Haddad,,
        [0]"#]]
    .assert_eq(&query(&["--format", "csv", sql]));
    expect![[r#"
        {"id":4,"name":"Diaz, Elena","country":"Spain","tags":["gift"]}
        {"id":5,"name":"Farah Haddad","country":null,"tags":null}
        [0]"#]]
    .assert_eq(&query(&["--format", "json", sql]));
}

#[test]
fn query_stops_at_an_error_and_points_at_it() {
    expect![[r#"
        one
        1
        ERROR 42703: column "nmae" does not exist
        LINE 3: SELECT nmae FROM products; SELECT 2
                       ^
        HINT: Perhaps you meant "name".
        [1]"#]]
    .assert_eq(&query(&["--format=csv", "-- two queries\nSELECT 1 AS one;\nSELECT nmae FROM products; SELECT 2"]));
}

#[test]
fn query_ends_quietly_when_its_reader_leaves() {
    let home = TempDir::new().unwrap();
    let mut command =
        wimble(&home, &["query", "SELECT * FROM generate_series(1, 100000) a, generate_series(1, 100000) b"]);
    let mut child = command.stdout(Stdio::piped()).spawn().unwrap();
    assert!(BufReader::new(child.stdout.take().unwrap()).lines().next().unwrap().unwrap().contains('a'));
    assert!(child.wait().unwrap().success());
}

#[test]
fn a_flag_beats_a_variable_which_beats_the_file() {
    let home = TempDir::new().unwrap();
    fs::create_dir_all(home.path().join("etc/logs")).unwrap();
    fs::write(home.path().join("etc/logs/a.log"), r#"{"n": 7}"#).unwrap();
    let config =
        "memory-limit = '1GiB'\nformat = 'csv'\n[workspaces.logs]\nlocation = 'logs'\ndefault-input-format = 'json'";
    fs::write(home.path().join("etc/wimble.toml"), config).unwrap();

    let sql = "SELECT n, direct_max >> 30 AS gib FROM dfs.logs.`a.log`, sys.memory";
    let mut command = wimble(&home, &["query", "--config", "etc/wimble.toml", sql]);
    assert_eq!(outcome(&mut command), "n,gib\n7,1\n[0]");
    assert_eq!(outcome(command.env("WIMBLE_MEMORY_LIMIT", "2GiB")), "n,gib\n7,2\n[0]");
    assert_eq!(outcome(command.args(["--memory-limit", "3GiB"])), "n,gib\n7,3\n[0]");

    fs::write(home.path().join("etc/wimble.toml"), "thread = 2").unwrap();
    assert!(outcome(&mut command).contains("unknown field `thread`"));
}

#[test]
fn serve_prints_a_psql_line_that_works() {
    let home = TempDir::new().unwrap();
    let mut command =
        wimble(&home, &["serve", SAMPLES, "--listen=127.0.0.1:0", "--http=127.0.0.1:0", "--state-dir=state"]);
    let mut server = command.stdout(Stdio::piped()).spawn().unwrap();
    let mut lines = BufReader::new(server.stdout.take().unwrap()).lines().map(Result::unwrap);
    let flags = lines.find_map(|line| Some(line.split_once("psql ")?.1.to_owned())).unwrap();
    let answer = outcome(Command::new("psql").args(flags.split(' ')).args(["-XAtc", "SELECT count(*) FROM orders"]));
    server.kill().unwrap();
    server.wait().unwrap();
    assert_eq!(answer, "6\n[0]");
    assert_eq!(fs::metadata(home.path().join("state")).unwrap().permissions().mode() & 0o777, 0o700);
}

#[test]
fn serve_refuses_what_it_cannot_do_safely() {
    let serve = |args: &[&str]| outcome(wimble(&TempDir::new().unwrap(), &["serve"]).args(args));
    expect![[r#"
        wimble: cannot listen on 0.0.0.0:0 without logins; pass --admin-password-file, which turns on logins and TLS
        [1]"#]]
    .assert_eq(&serve(&["--listen", "0.0.0.0:0"]));
    expect![[r#"
        wimble: could not open the folder missing: No such file or directory (os error 2)
        [1]"#]]
    .assert_eq(&serve(&["missing", "--listen=127.0.0.1:0", "--http=127.0.0.1:0"]));
}

#[test]
fn query_writes_unless_a_server_owns_the_state_folder() {
    let home = TempDir::new().unwrap();
    let query = |sql| wimble(&home, &["query", "--dir", SAMPLES, "--state-dir=state", "--format=csv", sql]);
    let mut load = query("CREATE TABLE loaded (id int, name text); COPY loaded FROM STDIN CSV");
    fs::write(home.path().join("input"), "1,one\n2,two\n").unwrap();
    assert_eq!(outcome(load.stdin(fs::File::open(home.path().join("input")).unwrap())), "[0]");

    let serve =
        || wimble(&home, &["serve", SAMPLES, "--listen=127.0.0.1:0", "--http=127.0.0.1:0", "--state-dir=state"]);
    let mut server = serve().stdout(Stdio::piped()).spawn().unwrap();
    BufReader::new(server.stdout.as_mut().unwrap()).read_line(&mut String::new()).unwrap();
    let temporary = "CREATE TEMP TABLE t AS SELECT name FROM loaded; TABLE t";
    let outcomes = [serve(), query(temporary), query("DROP TABLE loaded")].map(|mut command| outcome(&mut command));
    server.kill().unwrap();
    server.wait().unwrap();
    expect![[r#"
        wimble: another process owns the state folder state; stop it, or choose another with --state-dir
        [1]
        name
        one
        two
        [0]
        ERROR 55006: cannot write while another process owns the state folder
        DETAIL: The folder is state.
        HINT: Send the statement to the server that is running, or use a temporary table.
        [1]"#]]
    .assert_eq(&outcomes.join("\n"));
}
