//! `wimble shell`, by itself and against a server, from a terminal and from a script.

use std::fs::{self, File};
use std::io::{BufRead, BufReader};
use std::os::unix::fs::PermissionsExt;
use std::process::{Child, Command, Stdio};

use expect_test::expect;
use tempfile::TempDir;
use unicode_width::UnicodeWidthStr;

use super::terminal::Terminal;
use super::{SAMPLES, outcome, wimble};

const ENDLESS_WORK: &str =
    "SELECT max(a::int8 * b % 7) FROM generate_series(1, 1000000) a, generate_series(1, 1000000) b;";
const CTRL_C: &str = "\x03";
const UP: &str = "\x1b[A";

/// What a shell is pointed at: the samples, or a server of them.
struct Place {
    home: TempDir,
    target: String,
    server: Option<Child>,
}

impl Place {
    fn embedded() -> Self {
        Self { home: TempDir::new().unwrap(), target: SAMPLES.into(), server: None }
    }

    fn served(flags: &[&str]) -> Self {
        let mut place = Self::embedded();
        let mut serve = wimble(&place.home, &["serve", SAMPLES, "--listen=127.0.0.1:0", "--http=127.0.0.1:0"]);
        let server = place.server.insert(serve.args(flags).stdout(Stdio::piped()).spawn().unwrap());
        let mut lines = BufReader::new(server.stdout.as_mut().unwrap()).lines().map(Result::unwrap);
        place.target =
            lines.find_map(|line| Some(format!("postgres://{}", line.strip_prefix("PostgreSQL: ")?))).unwrap();
        place
    }

    fn both() -> [Self; 2] {
        [Self::embedded(), Self::served(&[])]
    }

    fn shell(&self) -> Command {
        wimble(&self.home, &["shell", &self.target])
    }

    fn script(&self, text: &str) -> String {
        let path = self.home.path().join("script.sql");
        fs::write(&path, text).unwrap();
        outcome(self.shell().stdin(File::open(path).unwrap()))
    }
}

impl Drop for Place {
    fn drop(&mut self) {
        self.server.iter_mut().for_each(|server| _ = server.kill().and_then(|()| server.wait()));
    }
}

#[test]
fn a_script_prints_the_same_here_and_from_a_server() {
    let script = r#"
        CREATE TABLE notes (id int NOT NULL, "a;b" text); -- a comment; with a semicolon
        COPY notes FROM STDIN CSV;
1,one; SELECT 1
2,
\.
        INSERT INTO notes VALUES (3, E'it\'s;'), (4, $x$ $$; $x$) /* a /* nested */ ; comment */;
        CREATE FUNCTION sign_of(n int) RETURNS text BEGIN ATOMIC SELECT CASE WHEN n > 0 THEN '+' END; END;
        BEGIN; DROP TABLE IF EXISTS nothing; COMMIT;
        TABLE notes ORDER BY 1;
        \d notes
        \dt
        !tables not*
        \df
        SELECT 1 AS a, 'x' AS long_name \gx
        COPY (SELECT 1, NULL) TO STDOUT;
        \format json
        SELECT id, shipping, tags, 1.50 AS n, true AS b, NULL AS z, date '2024-01-02' AS d FROM orders ORDER BY id LIMIT 1;
        \format csv
        SELECT 'a,b' AS x, NULL AS y, '' AS z"#;
    let [embedded, served] = Place::both().map(|place| place.script(script));
    expect![[r#"
        CREATE TABLE
        COPY 2
        INSERT 0 2
        CREATE FUNCTION
        BEGIN
        DROP TABLE
        COMMIT
         id |      a;b
        ----+---------------
          1 | one; SELECT 1
          2 |
          3 | it's;
          4 |  $$;
        (4 rows)
         Column |  Type   | Nullable
        --------+---------+----------
         id     | integer | not null
         a;b    | text    |
        (2 rows)
         Schema |   Name    | Type
        --------+-----------+-------
         public | customers | table
         public | employee  | table
         public | notes     | table
         public | orders    | table
         public | products  | table
        (5 rows)
         Schema | Name  | Type
        --------+-------+-------
         public | notes | table
        (1 row)
         Schema |  Name   | Arguments | Result | Language
        --------+---------+-----------+--------+----------
         public | sign_of | n integer | text   | sql
        (1 row)
        -[ RECORD 1 ]----------
         a         | 1
         long_name | x
        (1 row)
        1	\N
        {"id":101,"shipping":{"city":"Lagos","express":true},"tags":["gift","fragile"],"n":1.50,"b":true,"z":null,"d":"2024-01-02"}
        x,y,z
        "a,b",,""
        NOTICE 00000: table "nothing" does not exist, skipping
        [0]"#]].assert_eq(&embedded);
    // A server sends a nested value as `jsonb`, which has spaces.
    assert_eq!(served.replace("\": ", "\":").replace(", \"", ",\""), embedded);
}

#[test]
fn a_script_stops_at_its_first_error() {
    for place in Place::both() {
        expect![[r#"
            CREATE TABLE
            BEGIN
            CREATE TABLE
            ERROR 42703: column "nmae" does not exist
            LINE 4:  nmae FROM products;
                     ^
            HINT: Perhaps you meant "name".
            wimble: stopped at line 4 of the input
            [1]"#]]
        .assert_eq(&place.script(
            "CREATE TABLE kept (n int);\nBEGIN; CREATE TABLE lost (n int);\nSELECT 1,\n nmae FROM products;\nSELECT 2;",
        ));
        assert_eq!(place.script("\\format csv\nTABLE kept;\n\\q\nSELECT 1 / 0;"), "n\n[0]");
        for (script, error) in
            [("TABLE lost", "42P01"), ("SELECT 'open;\n", "42601"), ("\\what", "42601"), ("\\i script.sql", "54000")]
        {
            let printed = place.script(script);
            assert!(printed.starts_with(&format!("ERROR {error}")) && printed.ends_with("[1]"), "{printed}");
        }
    }
}

#[test]
fn functions_outlive_the_process() {
    let place = Place::embedded();
    let module = include_str!("../../../tests/tests/e2e/functions/module.wat");
    let create = format!("CREATE FUNCTION divide(int) RETURNS int LANGUAGE wasm AS $m${module}$m$;");
    assert_eq!(
        place.script(&(create + "CREATE FUNCTION next(int) RETURNS int RETURN $1 + 1")),
        "CREATE FUNCTION\n".repeat(2) + "[0]"
    );
    assert_eq!(place.script("\\format csv\nSELECT divide(next(4));"), "divide\n20\n[0]");
}

#[test]
fn typing_has_lines_colours_completion_and_history() {
    for place in Place::both() {
        let mut terminal = Terminal::start(&place.shell(), 80);
        assert_eq!(terminal.run("SELECT 'a;\rb' AS x\r;\r"), "   x\n-------\n a;\\nb\n(1 row)\n");
        assert!(
            terminal.raw().contains("\x1b[1;34mSELECT") && terminal.raw().contains("...> "),
            "{:?}",
            terminal.raw()
        );

        terminal.wait_for("> ");
        terminal.press("sele\t").wait_for("select");
        terminal.press(" count(*) from cust\t").wait_for("from customers");
        terminal.press(" c where c.coun\t").wait_for("c.country");
        assert!(terminal.press(" = 'Spain';\r").wait_for("(1 row)").contains("     1\n"));

        terminal.run("CREATE ROLE ann PASSWORD 'hush';\r");
        terminal.run("BEGIN;\r");
        terminal.wait_for("wimble*");
        assert!(terminal.run("SELECT 1 / 0;\r").starts_with("ERROR 22012"));
        terminal.wait_for("wimble!");
        assert_eq!(terminal.run("COMMIT;\r"), "ROLLBACK\n");
        terminal.wait_for("wimble> ");
        assert_eq!(terminal.press("!quit\r").exit_status(), 0);

        let history = place.home.path().join(".local/share/wimble/history");
        assert_eq!(fs::metadata(&history).unwrap().permissions().mode() & 0o777, 0o600);
        assert!(!fs::read_to_string(history).unwrap().contains("hush"));
        let mut terminal = Terminal::start(&place.shell(), 80);
        assert!(terminal.run(&(UP.repeat(3) + "\r")).starts_with("ERROR 22012"));
        terminal.wait_for("> ");
        assert_eq!(terminal.press("\x04").exit_status(), 0);
    }
}

#[test]
fn a_table_fits_the_terminal() {
    let place = Place::embedded();
    let mut terminal = Terminal::start(&place.shell(), 40);
    let wrapped = terminal.run("SELECT 7 AS n, repeat('漢字', 9) AS wide, 'one two three four five ❤️' AS words;\r");
    let expanded = terminal.run("SELECT repeat('a', 50) AS first, repeat('b', 12) AS b, repeat('c', 12) AS c;\r");
    let printed = wrapped + &expanded;
    expect![[r#"
         n |      wide       |      words
        ---+-----------------+-----------------
         7 | 漢字漢字漢字漢 …| one two three  …
           | 字漢字漢字漢字 …| four five ❤️
           | 漢字漢字        |
        (1 row)
        -[ RECORD 1 ]---------------------------
         first | aaaaaaaaaaaaaaaaaaaaaaaaaaaaaa…
               | aaaaaaaaaaaaaaaaaaaa
         b     | bbbbbbbbbbbb
         c     | cccccccccccc
        (1 row)
    "#]]
    .assert_eq(&printed);
    assert!(printed.lines().all(|line| line.width() <= 40));
}

#[test]
fn ctrl_c_cancels_a_statement_that_shows_its_progress() {
    for place in Place::both() {
        let mut terminal = Terminal::start(&place.shell(), 200);
        terminal.wait_for("> ");
        terminal.press(ENDLESS_WORK).press("\r").wait_for("░");
        terminal.press(CTRL_C).wait_for("ERROR 57014");
        terminal.wait_for("> ");
        terminal.press("SELECT 'abandoned").wait_for("abandoned");
        terminal.press(CTRL_C).wait_for("\n");
        assert!(terminal.run("SELECT 6 * 7;\r").contains("42"));
        terminal.wait_for("> ");
        assert_eq!(terminal.press("\\q\r").exit_status(), 0);
    }
}

#[test]
fn query_shows_its_progress_on_a_terminal() {
    let home = TempDir::new().unwrap();
    Terminal::start(&wimble(&home, &["query", ENDLESS_WORK]), 80).wait_for("░");
}

#[test]
fn a_server_that_has_gone_ends_the_shell() {
    let mut place = Place::served(&[]);
    let mut terminal = Terminal::start(&place.shell(), 80);
    terminal.wait_for("> ");
    place.server.as_mut().unwrap().kill().unwrap();
    terminal.press("SELECT 1;\r").wait_for("ERROR 08006");
    assert_eq!(terminal.exit_status(), 1);
}

#[test]
fn a_server_is_checked_and_given_a_password() {
    let files = TempDir::new().unwrap();
    let (made, other) = ["127.0.0.1"; 2].map(|name| rcgen::generate_simple_self_signed([name.into()]).unwrap()).into();
    let contents = [made.cert.pem(), made.signing_key.serialize_pem(), other.cert.pem(), "open sesame".into()];
    let [cert, key, stranger, password] = std::array::from_fn(|index| {
        let path = files.path().join(index.to_string());
        fs::write(&path, &contents[index]).unwrap();
        path.to_str().unwrap().to_owned()
    });
    let mut place = Place::served(&["--tls-cert", &cert, "--tls-key", &key, "--admin-password-file", &password]);
    let url = place.target.replace("//", "//admin@");
    fs::write(
        place.home.path().join("script.sql"),
        "COPY (SELECT ssl FROM pg_stat_ssl WHERE pid = pg_backend_pid()) TO STDOUT",
    )
    .unwrap();
    for (options, password, expected) in [
        (format!("sslrootcert={cert}"), "open sesame", "t\n[0]"),
        ("sslmode=require".into(), "open sesame", "t\n[0]"),
        ("sslmode=require".into(), "wrong", "password authentication failed"),
        (format!("sslrootcert={stranger}"), "open sesame", "invalid peer certificate"),
        ("sslmode=verify-full".into(), "open sesame", "invalid peer certificate"),
    ] {
        place.target = format!("{url}?{options}");
        let printed = outcome(
            place.shell().env("PGPASSWORD", password).stdin(File::open(place.home.path().join("script.sql")).unwrap()),
        );
        assert!(printed.contains(expected), "{options}: {printed}");
    }

    place.target = url;
    let mut terminal = Terminal::start(&place.shell(), 80);
    terminal.wait_for("Password for admin: ");
    assert!(terminal.press("open sesame\r").run("SELECT current_user;\r").contains("admin"));
    assert!(!terminal.raw().contains("sesame"));
    let mut terminal = Terminal::start(&place.shell(), 80);
    terminal.wait_for("Password for admin: ");
    assert_eq!(terminal.press(CTRL_C).exit_status(), 1);
}

#[test]
fn completions_are_printed_for_each_shell() {
    for shell in ["bash", "zsh", "fish"] {
        let printed = outcome(&mut wimble(&TempDir::new().unwrap(), &["completions", shell]));
        assert!(printed.contains("memory-limit") && printed.ends_with("[0]"), "{printed}");
    }
}

#[test]
fn a_script_that_leaves_its_transaction_open_fails() {
    for place in Place::both() {
        assert!(place.script("BEGIN; CREATE TABLE t (n int);").contains("25001"));
        assert!(!place.script("BEGIN; CREATE TABLE t (n int); COMMIT;").contains("ERROR"));
    }
    assert!(super::query(&["BEGIN; SELECT 1"]).contains("25001"));
}

#[test]
fn copy_gives_more_than_max_rows_and_json_has_distinct_keys() {
    let copy = "SET exec.query.max_rows = 1; COPY (SELECT n * 111 FROM generate_series(1, 3) n) TO STDOUT";
    assert!(super::query(&[copy]).contains("111\n222\n333\n"));
    assert!(super::query(&["--format=json", "SELECT 1 a, 2 a"]).contains(r#"{"a":1,"a0":2}"#));
}

#[test]
fn a_revoke_names_the_wider_grant_that_remains() {
    let script = "CREATE ROLE ann; GRANT SELECT ON SCHEMA public TO ann; REVOKE SELECT ON orders FROM ann;";
    assert!(Place::embedded().script(script).contains("SELECT is still granted on schema public"));
}
