//! Passwords, certificates and rules on the wire.

use std::fs;
use std::io::{Read, Write};
use std::net::TcpStream;
use std::path::Path;
use std::process::Command;

use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};
use wimble::{Method, Rule, Security};
use wimble_tests::{answer, connect};

use super::{Guarded, check};

async fn outcome(guarded: &Guarded, user: &str, password: &str) -> String {
    match connect(&guarded.dsn(user, password)).await {
        Ok(client) => answer(&client, "SELECT current_user, system_user, current_setting('is_superuser')").await,
        Err(error) => error.as_db_error().map(|it| format!("{}: {}", it.code().code(), it.message())).unwrap(),
    }
}

#[tokio::test]
async fn a_password_admits_only_its_user_and_a_refusal_tells_nothing() {
    let guarded = Guarded::with_users(&["alice", "expired", "barred"]).await;
    let script = "ALTER USER expired VALID UNTIL '2001-01-01'; ALTER USER barred NOLOGIN; CREATE USER bare";
    check(&guarded.connect("admin").await, script).await;
    assert_eq!(outcome(&guarded, "admin", "admin-secret").await, "admin|scram:admin|on");
    assert_eq!(outcome(&guarded, "alice", "alice-secret").await, "alice|scram:alice|off");
    for (user, password) in [
        ("alice", "admin-secret"),
        ("admin", "alice-secret"),
        ("nobody", "nobody-secret"),
        ("expired", "expired-secret"),
        ("barred", "barred-secret"),
        ("bare", "x"),
    ] {
        assert_eq!(
            outcome(&guarded, user, password).await,
            format!("28P01: password authentication failed for user \"{user}\"")
        );
    }
    let log = guarded.audit_log();
    assert_eq!(log.matches(r#""event":"login refused""#).count(), 6, "{log}");
    assert!(log.contains(r#""event":"login","user":"alice""#) && !log.contains("-secret"), "{log}");
}

#[tokio::test]
async fn passwords_and_rights_change_without_a_restart() {
    let guarded = Guarded::with_users(&["alice", "bob"]).await;
    let (admin, alice) = (guarded.connect("admin").await, guarded.connect("alice").await);
    let script = "
        ALTER USER alice PASSWORD 'naïve ﬁ'
        ALTER USER bob PASSWORD 'x' => 42501
        ALTER USER alice SUPERUSER => 42501
        SET SESSION AUTHORIZATION bob => 42501";
    check(&alice, script).await;
    assert!(outcome(&guarded, "alice", "naïve ﬁ").await.starts_with("alice|"));
    fs::write(guarded.secrets.path().join("password"), "other").unwrap();
    assert!(outcome(&guarded, "admin", "admin-secret").await.starts_with("28P01"));
    assert!(outcome(&guarded, "admin", "other").await.starts_with("admin|"));

    check(&admin, "GRANT SELECT ON orders TO PUBLIC").await;
    check(&alice, "PREPARE p AS SELECT n FROM orders; EXECUTE p => 1").await;
    check(&admin, "DROP USER alice; CREATE USER alice SUPERUSER; REVOKE CONNECT ON DATABASE d FROM PUBLIC").await;
    check(&alice, "EXECUTE p => 42").await;
    assert!(outcome(&guarded, "bob", "bob-secret").await.starts_with("42501"));
}

fn message(kind: &[u8], body: &[u8]) -> Vec<u8> {
    [kind, &(body.len() as u32 + 4).to_be_bytes(), body].concat()
}

fn reply(stream: &mut TcpStream) -> String {
    let mut head = [0; 5];
    stream.read_exact(&mut head).unwrap();
    let mut body = vec![0; u32::from_be_bytes(*head.last_chunk().unwrap()) as usize - 4];
    stream.read_exact(&mut body).unwrap();
    String::from_utf8_lossy(&body).into()
}

fn started(guarded: &Guarded, user: &str) -> TcpStream {
    let mut stream = TcpStream::connect(guarded.server.server.address()).unwrap();
    stream.write_all(&message(b"", format!("\0\x03\0\0user\0{user}\0\0").as_bytes())).unwrap();
    assert!(reply(&mut stream).contains("SCRAM-SHA-256"));
    stream
}

#[tokio::test]
async fn an_unknown_user_has_a_salt_like_any_other() {
    let guarded = Guarded::with_users(&["alice"]).await;
    let salting = |user| {
        let mut stream = started(&guarded, user);
        stream.write_all(&message(b"p", b"SCRAM-SHA-256\0\0\0\0\x0bn,,n=,r=abc")).unwrap();
        reply(&mut stream).split_once(",s=").unwrap().1.to_owned()
    };
    assert_eq!(salting("nobody"), salting("nobody"));
    assert_ne!(salting("nobody"), salting("no one"));
    assert_eq!(salting("nobody").len(), salting("alice").len());

    let mut stream = started(&guarded, "admin");
    stream.write_all(&message(b"Q", b"SELECT 1\0")).unwrap();
    assert!(reply(&mut stream).contains("08P01"));
}

#[tokio::test]
async fn a_burst_of_failures_is_cut_off_for_that_user_alone() {
    let guarded = Guarded::with_users(&["alice", "bob"]).await;
    let outcomes = futures::future::join_all((0..20).map(|_| outcome(&guarded, "alice", "wrong"))).await;
    assert!(outcomes.iter().any(|outcome| outcome == "53400: too many failed logins"), "{outcomes:?}");
    assert!(outcome(&guarded, "bob", "bob-secret").await.starts_with("bob|"));
}

#[tokio::test]
async fn the_first_rule_that_fits_chooses_the_method() {
    let rule = |user: &str, network: &str, method| Rule {
        users: Some(vec![user.into()]),
        addresses: Some(vec![network.parse().unwrap()]),
        method,
    };
    let rules = vec![
        rule("alice", "10.0.0.0/8", Method::Reject),
        rule("bob", "127.0.0.0/8", Method::Reject),
        rule("bob", "127.0.0.1/32", Method::Scram),
        rule("me", "127.0.0.1/32", Method::Owner),
    ];
    let guarded = Guarded::start(|_| Security { rules, ..Security::default() });
    guarded.add_users(&["alice", "bob"]).await;
    assert!(outcome(&guarded, "alice", "alice-secret").await.starts_with("alice|"));
    assert_eq!(outcome(&guarded, "bob", "bob-secret").await, "28000: no rule admits user \"bob\" from 127.0.0.1");
    assert_eq!(outcome(&guarded, "me", "").await, "me|NULL|on");
}

type Authority = CertifiedIssuer<'static, KeyPair>;

/// Writes `NAME.crt`.
fn authority(folder: &Path, name: &str) -> Authority {
    let mut params = CertificateParams::default();
    params.distinguished_name.push(DnType::CommonName, name);
    params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    let authority = CertifiedIssuer::self_signed(params, KeyPair::generate().unwrap()).unwrap();
    fs::write(folder.join(format!("{name}.crt")), authority.pem()).unwrap();
    authority
}

/// Writes `NAME.crt` and `NAME.key`.
fn certify(folder: &Path, name: &str, authority: &Authority) {
    let (mut params, key) = (CertificateParams::new([name.to_owned()]).unwrap(), KeyPair::generate().unwrap());
    params.distinguished_name.push(DnType::CommonName, name);
    fs::write(folder.join(format!("{name}.crt")), params.signed_by(&key, authority).unwrap().pem()).unwrap();
    let path = folder.join(format!("{name}.key"));
    fs::write(&path, key.serialize_pem()).unwrap();
    fs::set_permissions(path, std::os::unix::fs::PermissionsExt::from_mode(0o600)).unwrap();
}

fn with_tls() -> Guarded {
    Guarded::start(|folder| {
        let trusted = authority(folder, "ca");
        ["localhost", "carol", "dave"].into_iter().for_each(|name| certify(folder, name, &trusted));
        certify(folder, "erin", &authority(folder, "other"));
        let users = Some(["carol", "erin"].map(String::from).into());
        Security {
            tls_cert: Some(folder.join("localhost.crt")),
            tls_key: Some(folder.join("localhost.key")),
            tls_client_ca: Some(folder.join("ca.crt")),
            rules: vec![Rule { users, addresses: None, method: Method::Certificate }],
            ..Security::default()
        }
    })
}

/// It runs in the folder of the certificates.
fn psql(guarded: &Guarded, user: &str, options: &str, sql: &str) -> String {
    let dsn =
        format!("{} gssencmode=disable sslmode=verify-full {options}", guarded.dsn(user, &format!("{user}-secret")));
    let output = Command::new("psql").args(["-XAt", &dsn, "-c", sql]).current_dir(&guarded.secrets).output().unwrap();
    String::from_utf8([output.stdout, output.stderr].concat()).unwrap()
}

#[test]
fn psql_binds_its_login_to_a_certificate_that_can_be_replaced() {
    let guarded = with_tls();
    let trusting = |authority: &str, sql| {
        psql(&guarded, "admin", &format!("channel_binding=require sslrootcert={authority}.crt"), sql)
    };
    assert_eq!(trusting("ca", "SELECT ssl, version, current_setting('ssl') FROM pg_stat_ssl"), "t|TLSv1.3|on\n");
    assert_eq!(trusting("ca", "SELECT repeat('x', 999) FROM generate_series(1, 2000)").len(), 2_000_000);

    let folder = guarded.secrets.path();
    fs::write(folder.join("localhost.key"), "half written").unwrap();
    assert_eq!(trusting("ca", "SELECT 1"), "1\n");
    certify(folder, "localhost", &authority(folder, "next"));
    assert_eq!(trusting("next", "SELECT 1"), "1\n");
    assert!(trusting("ca", "SELECT 1").contains("certificate verify failed"));

    let mut stream = TcpStream::connect(guarded.server.server.address()).unwrap();
    stream.write_all(&[message(b"", &80_877_103u32.to_be_bytes()), message(b"Q", b"SELECT 1\0")].concat()).unwrap();
    assert!(reply(&mut stream).contains("unencrypted data"));
}

#[tokio::test]
async fn a_clients_certificate_admits_the_user_that_it_names() {
    let guarded = with_tls();
    guarded.add_users(&["carol", "erin"]).await;
    let showing = |user, name: &str| {
        psql(&guarded, user, &format!("sslrootcert=ca.crt sslcert={name}.crt sslkey={name}.key"), "SELECT system_user")
    };
    assert_eq!(showing("carol", "carol"), "certificate:carol\n");
    assert!(showing("carol", "dave").contains("certificate authentication failed"));
    assert!(showing("carol", "none").contains("certificate authentication failed"));
    assert!(showing("erin", "erin").contains("unknown ca"), "{}", showing("erin", "erin"));

    let read = |name: &str| fs::read(guarded.secrets.path().join(name)).unwrap();
    for (name, status) in [("carol", 200), ("dave", 401)] {
        let identity =
            reqwest::Identity::from_pem(&[read(&format!("{name}.crt")), read(&format!("{name}.key"))].concat());
        let client = reqwest::Client::builder().no_proxy().identity(identity.unwrap());
        let client = client.tls_certs_only([reqwest::Certificate::from_pem(&read("ca.crt")).unwrap()]).build().unwrap();
        let url = format!("https://localhost:{}/status.json", guarded.server.server.http_address().port());
        assert_eq!(client.get(url).send().await.unwrap().status(), status);
    }
}
