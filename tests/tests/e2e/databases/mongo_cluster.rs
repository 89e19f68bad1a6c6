//! A sharded cluster of replica sets that requires a login.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::{Child, Command, Stdio};

use mongodb::Client;
use mongodb::bson::{Document, doc};
use tempfile::TempDir;
use wimble_tests::eventually;

use super::{SECRET, Sessions, free_port, variable};

struct Process {
    child: Child,
    address: String,
}

impl Drop for Process {
    fn drop(&mut self) {
        _ = self.child.kill();
        _ = self.child.wait();
    }
}

impl Process {
    fn start(program: &str, folder: &Path, arguments: &[&str]) -> Self {
        let port = free_port().to_string();
        let child = Command::new(Path::new(&variable("MONGO_PROGRAMS")).join(program))
            .args(["--bind_ip", "127.0.0.1", "--port", &port, "--nounixsocket", "--keyFile", "key"])
            .args(["--setParameter", "diagnosticDataCollectionEnabled=false"])
            .args(arguments)
            .current_dir(folder)
            .stdout(Stdio::null())
            .spawn();
        Self { child: child.unwrap(), address: format!("127.0.0.1:{port}") }
    }

    async fn replica_set(name: &str, role: &str, folder: &Path) -> Self {
        fs::create_dir(folder.join(name)).unwrap();
        let arguments = [role, "--replSet", name, "--dbpath", name, "--wiredTigerCacheSizeGB", "0.25"];
        let member = Self::start("mongod", folder, &arguments);
        let members = [doc! { "_id": 0, "host": &member.address }];
        run(&member.client("").await, doc! { "replSetInitiate": { "_id": name, "members": members.to_vec() } }).await;
        member
    }

    async fn client(&self, login: &str) -> Client {
        Client::with_uri_str(format!("mongodb://{login}{}/?directConnection=true", self.address)).await.unwrap()
    }
}

/// It is tried until the server is ready for it.
async fn run(client: &Client, command: Document) {
    let succeeds = async || client.database("admin").run_command(command.clone()).await.is_ok();
    assert!(eventually(succeeds).await, "{command}");
}

#[tokio::test]
#[ignore = "needs MongoDB's programs"]
async fn shards_and_replica_sets_are_read_with_a_login() {
    let folder = TempDir::new().unwrap();
    fs::write(folder.path().join("key"), "thekeyoftheclusterstests").unwrap();
    fs::set_permissions(folder.path().join("key"), Permissions::from_mode(0o600)).unwrap();
    let (first, second) = tokio::join!(
        Process::replica_set("first", "--configsvr", folder.path()),
        Process::replica_set("second", "--shardsvr", folder.path())
    );
    let router = Process::start("mongos", folder.path(), &["--configdb", &format!("first/{}", first.address)]);
    run(&router.client("").await, doc! { "createUser": "root", "pwd": SECRET, "roles": ["root"] }).await;
    let root = router.client(&format!("root:{SECRET}@")).await;
    for command in [
        doc! { "transitionFromDedicatedConfigServer": 1 },
        doc! { "addShard": format!("second/{}", second.address) },
        doc! { "shardCollection": "shop.t", "key": { "n": "hashed" } },
        doc! { "createUser": "reader", "pwd": SECRET, "roles": [{ "role": "read", "db": "shop" }, "directShardOperations"] },
    ] {
        run(&root, command).await;
    }
    root.database("shop").collection("t").insert_many((1..=50_000).map(|n| doc! { "n": n })).await.unwrap();

    let config = |address: &str, password| {
        format!(
            r#"{{"type": "mongo", "connection": "mongodb://{address}", "username": "reader", "password": "{password}", "splits": 2}}"#
        )
    };
    let sharded = Sessions::new(&config(&format!("{}/shop?authSource=admin", router.address), SECRET)).await;
    sharded
        .check(&[
            ("SELECT count(DISTINCT _id), sum(n) FROM db.t", "50000|1250025000"),
            ("SELECT count(*) FROM db.shop.t WHERE n <= 100", "100"),
            ("SHOW DATABASES LIKE 'db%'", "db.shop"),
        ])
        .await;
    let one_shard = Sessions::new(&config(&format!("{}/?replicaSet=first", first.address), SECRET)).await;
    one_shard.check(&[("SELECT count(n) BETWEEN 1 AND 49999 FROM db.shop.t", "t")]).await;
    let refused = Sessions::new(&config(&router.address, "not-the-one")).await;
    refused.check(&[("SELECT n FROM db.shop.t", "58030: storage \"db\": SCRAM failure")]).await;
}
