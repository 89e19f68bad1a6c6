"""Each way of logging in, with psql, pgjdbc and curl."""

import os
import platform
import stat
import subprocess
from collections.abc import Iterator
from pathlib import Path

import pytest
from conftest import Start, run, service

LOGINS = ["--admin-password-file", "password"]
LIBRARIES = Path(f"/usr/lib/{platform.machine()}-linux-gnu")
SERVICES_HOME = Path(os.environ.get("SERVICES_HOME", Path.home() / ".cache/wimble-services"))
KDC = SERVICES_HOME / "run/kdc"
KERBEROS = {"KRB5_CONFIG": str(KDC / "krb5.conf")}


def own_address() -> str:
    """One of this machine's that is not loopback."""
    return next(address for address in run("hostname", "-I").split() if "." in address)


def pgjdbc(folder: Path, urls: list[str], *properties: str) -> list[str]:
    driver = "/usr/share/java/postgresql.jar"
    source = Path(__file__).with_name("JdbcLogin.java")
    subprocess.run(["javac", "-Xlint:all,-path", "-Werror", "-cp", driver, "-d", folder, source], check=True)
    command = ["java", *properties, "-cp", f"{driver}:{folder}", "JdbcLogin", *urls]
    return subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True, cwd=folder).stdout.split()


def test_with_no_configuration_only_the_owner_gets_in(start: Start, folder: Path) -> None:
    server = start()
    stranger = {"user": "nobody", "cwd": "/", "env": {"PATH": os.defpath}}
    wire = ["psql", "-XAt", f"host=127.0.0.1 port={server.port} user=root", "-c", "SELECT 1"]
    assert run(*wire) == "1"
    assert "FATAL:  peer authentication failed" in run(*wire, **stranger)
    assert server.curl("/status.json").endswith(" 200")
    for request in [["/status.json"], ["/login"], ["/j_security_check", "-d", "j_username=root&j_password=x"]]:
        assert run("curl", "-sw", " %{http_code}", server.url + request[0], *request[1:], **stranger).endswith(" 403")
    for header in ["Host: other.example", "Origin: http://other.example"]:
        assert server.curl("/status.json", "-H", header).endswith(" 403")
    assert stat.S_IMODE((folder / "state").stat().st_mode) == 0o700
    assert "peer authentication failed" in (folder / "state/audit.log").read_text()


def test_one_flag_opens_the_server_to_other_machines(start: Start, folder: Path) -> None:
    server = start(*LOGINS, host=own_address())
    server.add_users("alice")
    bound = "sslmode=verify-full sslrootcert=state/server.crt channel_binding=require"
    for negotiation in ["postgres", "direct"]:
        assert server.psql("alice", options=f"{bound} sslnegotiation={negotiation}") == "scram:alice"
    assert "password authentication failed" in server.psql("alice", options=f"{bound} password=wrong")
    assert "must be encrypted" in server.psql("alice", options="sslmode=disable")

    url = f"jdbc:postgresql://{server.host}:{server.port}/d?user=alice&sslmode=verify-ca&sslrootcert=state/server.crt"
    assert pgjdbc(folder, [f"{url}&password=alice-secret", f"{url}&password=wrong"]) == ["scram:alice", "28P01"]

    trusting = ["--cacert", "state/server.crt"]
    assert server.curl("/status.json", *trusting, "-u", "alice:alice-secret").endswith(" 200")
    assert server.curl("/status.json", *trusting, "-u", "alice:wrong").endswith(" 401")
    form = ["-d", "j_username=alice&j_password=alice-secret"]
    assert "; Secure" in server.curl("/j_security_check", *trusting, "-i", "-c", "cookies", *form)
    assert server.curl("/status.json", *trusting, "-b", "cookies").endswith(" 200")
    server.url = server.url.replace("https", "http")
    assert server.curl("/status.json", "-u", "alice:alice-secret").endswith(" 403")
    assert server.curl("/j_security_check", *form).endswith(" 403")
    assert server.curl("/health").endswith(" 200")


def test_pam(start: Start, folder: Path) -> None:
    (folder / "pam.d").mkdir()
    (folder / "passdb").write_text("alice:from-pam:wimble\nbob:from-pam:other\ncarol:from-pam:wimble\n")
    module = f"required {LIBRARIES}/pam_wrapper/pam_matrix.so passdb={folder}/passdb\n"
    (folder / "pam.d/wimble").write_text(f"auth {module}account {module}")
    wrapper = {"PAM_WRAPPER": "1", "PAM_WRAPPER_SERVICE_DIR": f"{folder}/pam.d"}
    server = start(*LOGINS, "--login-method", "pam", LD_PRELOAD=f"{LIBRARIES}/libpam_wrapper.so", **wrapper)
    server.add_users("alice", "bob")
    assert server.psql("alice", options="password=from-pam") == "pam:alice"
    # Bob's account is for another service, and Carol has no role.
    for user, password in [("alice", "alice-secret"), ("bob", "from-pam"), ("carol", "from-pam")]:
        assert "PAM authentication failed" in server.psql(user, options=f"password={password}")
    assert server.curl("/status.json", "-u", "alice:from-pam").endswith(" 200")
    assert server.curl("/status.json", "-u", "alice:wrong").endswith(" 401")


@pytest.fixture(scope="module")
def kdc() -> Iterator[None]:
    with service("kdc"):
        yield


@pytest.mark.usefixtures("kdc")
def test_kerberos(start: Start, folder: Path) -> None:
    flags = ["--login-method", "kerberos", "--keytab", KDC / "server.keytab"]
    server = start(*LOGINS, *flags, host=own_address(), **KERBEROS)
    server.add_users("alice", "bob")
    alice = "kerberos:alice@WIMBLE.TEST"
    sql = "SELECT system_user, encrypted, ssl FROM pg_stat_gssapi JOIN pg_stat_ssl USING (pid)"
    for options, how in [("gssencmode=require", "t|f"), ("gssencmode=disable sslmode=require", "f|t")]:
        assert server.psql("alice", sql, options, **KERBEROS) == f"{alice}|{how}"
        assert "GSSAPI authentication failed" in server.psql("bob", sql, options, **KERBEROS)
        assert "error" in server.psql("alice", sql, options, **KERBEROS, KRB5CCNAME="/nonexistent")
    assert "must be encrypted" in server.psql("alice", sql, "gssencmode=disable sslmode=disable", **KERBEROS)
    long_both_ways = f"SELECT repeat('{'x' * 50_000}', 20)"
    assert len(server.psql("alice", long_both_ways, "gssencmode=require", **KERBEROS)) == 1_000_000

    negotiate = ["-k", "--negotiate", "-u", ":", "--service-name", "postgres"]
    port = server.url.rsplit(":", 1)[1]
    server.url = f"https://localhost:{port}"
    by_name = ["--connect-to", f"localhost:{port}:{server.host}:{port}"]
    assert server.curl("/status.json", *negotiate, *by_name, **KERBEROS).endswith(" 200")
    assert server.curl("/status.json", "-k", *by_name, "-H", "Authorization: Negotiate AAAA").endswith(" 401")


@pytest.mark.usefixtures("kdc")
def test_kerberos_with_pgjdbc(start: Start, folder: Path) -> None:
    server = start(*LOGINS, "--login-method", "kerberos", "--keytab", KDC / "server.keytab", **KERBEROS)
    server.add_users("alice", "bob")
    keys = f'useKeyTab=true keyTab="{KDC}/alice.keytab" principal=alice doNotPrompt=true'
    (folder / "jaas.conf").write_text(f"pgjdbc {{ com.sun.security.auth.module.Krb5LoginModule required {keys}; }};")
    properties = [f"-Djava.security.krb5.conf={KDC}/krb5.conf", "-Djava.security.auth.login.config=jaas.conf"]
    url = f"jdbc:postgresql://localhost:{server.port}/d"
    urls = [f"{url}?user={user}&gssEncMode={mode}" for mode in ["disable", "require"] for user in ["alice", "bob"]]
    assert pgjdbc(folder, urls, *properties) == ["kerberos:alice@WIMBLE.TEST", "28000"] * 2
