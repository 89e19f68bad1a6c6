import pytest
from harness import S3_PROPERTIES, WRITABLE, serve_wimble, service
from hive_metastore.ttypes import FieldSchema, SerDeInfo, StorageDescriptor, Table
from pymongo import MongoClient
from test_hive import HIVE, URIS, connect_metastore

ZOOKEEPER = {"hbase.zookeeper.quorum": "127.0.0.1", "hbase.zookeeper.property.clientPort": "12181"}


@pytest.fixture(scope="module")
def servers():
    with service("hive"), service("hbase"), service("s3"), service("mongo"):
        with MongoClient("127.0.0.1", 27117) as mongo:
            mongo.shop.orders.insert_many([{"sale": n, "buyer": {"key": f"row{n}"}} for n in (1, 2, 4, 9)])
        yield


def add_plugins(wimble):
    wimble.storage("hive", type="hive", configProps=URIS | ZOOKEEPER)
    wimble.storage("hbase", type="hbase", config=ZOOKEEPER)
    wimble.storage("s3", type="file", connection="s3a://wimble", config=S3_PROPERTIES, workspaces=WRITABLE)
    wimble.storage("mongo", type="mongo", connection="mongodb://127.0.0.1:27117")


def test_a_hive_table_has_its_rows_in_hbase(wimble, servers):
    add_plugins(wimble)
    columns = [
        FieldSchema(*column.split())
        for column in ["key string", "name string", "visits bigint", "info map<string,string>"]
    ]
    mapping = {"hbase.columns.mapping": ":key,info:name,stats:visits#b,info:"}
    # This metastore lacks HBase's SerDe, and would ask it for the columns.
    serde = SerDeInfo(serializationLib=f"{HIVE}.serde2.lazy.LazySimpleSerDe", parameters=mapping)
    parameters = {"storage_handler": f"{HIVE}.hbase.HBaseStorageHandler", "hbase.table.name": "people"}
    connect_metastore().create_table(
        Table("mapped", "default", sd=StorageDescriptor(columns, serdeInfo=serde), parameters=parameters)
    )
    wimble.rows("SET dialect = 'drill'")
    direct = wimble.rows("""
        SELECT convert_from(row_key, 'UTF8'), convert_from(p.info.name, 'UTF8'), convert_from(p.stats.visits, 'BIGINT_BE'),
               convert_from(p.info.city, 'UTF8')
        FROM hbase.people p ORDER BY 1""")
    wimble.rows("RESET dialect")
    assert len(direct) == 5
    assert wimble.rows("SELECT key, name, visits, info ->> 'city' FROM hive.mapped ORDER BY 1") == direct


@pytest.mark.parametrize("nodes", [1, 3])
def test_one_query_joins_five_sources(servers, tmp_path_factory, nodes):
    folder = tmp_path_factory.mktemp("data")
    (folder / "makers.csv").write_text("id,country\n1,SE\n2,JP\n")
    query = f"""
        SELECT s.id, s.region, convert_from(p.row_key, 'UTF8'), l.country
        FROM mongo.shop.orders o
        JOIN hbase.people p ON convert_from(p.row_key, 'UTF8') = o.buyer.key
        JOIN hive.wimble.sales s ON s.id = o.sale
        JOIN s3.out.makers{nodes} m USING (item)
        JOIN makers l ON l.id = m.maker
        ORDER BY 1"""
    with serve_wimble(folder, tmp_path_factory.mktemp("state"), nodes=nodes) as wimble:
        add_plugins(wimble)
        wimble.rows(f"CREATE TABLE s3.out.makers{nodes} (item, maker) AS VALUES ('auger', 1), ('brace', 2)")
        wimble.rows("SET planner.slice_target = 1")
        assert wimble.rows(query) == [(1, "eu", "row1", "SE"), (2, "eu", "row2", "JP"), (4, "us/west", "row4", "SE")]
        assert any("Exchange" in line for line in wimble.values(f"EXPLAIN {query}")) == (nodes > 1)
