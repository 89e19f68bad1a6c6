import static org.apache.hadoop.hbase.util.Bytes.toBytes;

import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.function.IntFunction;
import org.apache.hadoop.hbase.HBaseConfiguration;
import org.apache.hadoop.hbase.NamespaceDescriptor;
import org.apache.hadoop.hbase.TableName;
import org.apache.hadoop.hbase.client.Admin;
import org.apache.hadoop.hbase.client.ColumnFamilyDescriptorBuilder;
import org.apache.hadoop.hbase.client.Connection;
import org.apache.hadoop.hbase.client.ConnectionFactory;
import org.apache.hadoop.hbase.client.Durability;
import org.apache.hadoop.hbase.client.Put;
import org.apache.hadoop.hbase.client.RegionInfo;
import org.apache.hadoop.hbase.client.TableDescriptorBuilder;

/**
 * With HBase's own client, makes the tests' tables ("seed"), splits and moves the regions of one ("reshape"), or prints
 * the seconds of a second scan of a million rows ("time").
 */
public class HBaseTables {
    static final byte[] F = toBytes("f"), G = toBytes("g");
    static final String[] TEXTS = {"", "a", "A", "a ", "ab", "b", "\u00e9", "10", "9"};

    public static void main(String[] args) throws Exception {
        var configuration = HBaseConfiguration.create();
        configuration.set("hbase.zookeeper.quorum", "127.0.0.1");
        configuration.set("hbase.zookeeper.property.clientPort", "12181");
        try (Connection connection = ConnectionFactory.createConnection(configuration)) {
            if (args[0].equals("seed")) {
                seed(connection);
            } else if (args[0].equals("time")) {
                time(connection);
            } else {
                reshape(connection.getAdmin());
            }
        }
    }

    static void seed(Connection connection) throws Exception {
        connection.getAdmin().createNamespace(NamespaceDescriptor.create("other").build());
        create(connection, "other:empty", 0, null);
        create(connection, "other:wide", 2, row -> {
            Put put = new Put(toBytes(row));
            for (int cell = 0; cell < 600; cell++) {
                put.addColumn(F, toBytes("c" + cell), new byte[10_000]);
            }
            return put;
        });
        create(connection, "texts", 300, row -> mixed(toBytes(TEXTS[row % 7] + row / 7), row), toBytes("a1"), toBytes("b"));
        create(connection, "numbers", 300, row -> mixed(toBytes(row - 150), row), toBytes(77), toBytes(-100));
        create(connection, "large", 100_000, row -> {
            Put put = new Put(toBytes(String.format("%06d", row))).addColumn(F, toBytes("padding"), new byte[1000]);
            return row == 99_999 ? put.addColumn(F, toBytes("late"), toBytes("last")) : put;
        }, toBytes("050000"));
    }

    static void time(Connection connection) throws Exception {
        create(connection, "timing", 1_000_000,
                row -> new Put(toBytes(row)).addColumn(F, toBytes("name"), toBytes("name " + row % 5003)));
        long start = 0;
        for (int round = 0; round < 2; round++) {
            start = System.nanoTime();
            connection.getTable(TableName.valueOf("timing")).getScanner(F).forEach(row -> {});
        }
        System.out.println((System.nanoTime() - start) / 1e9);
    }

    static Put mixed(byte[] key, int row) {
        Put put = new Put(key).addColumn(F, toBytes("id"), toBytes(row));
        return row % 5 == 0 ? put : put.addColumn(G, toBytes("s"), toBytes(TEXTS[row % TEXTS.length]));
    }

    static void create(Connection connection, String name, int rows, IntFunction<Put> put, byte[]... splits)
            throws Exception {
        var families = List.of(ColumnFamilyDescriptorBuilder.of(F), ColumnFamilyDescriptorBuilder.of(G));
        var table = TableDescriptorBuilder.newBuilder(TableName.valueOf(name)).setColumnFamilies(families);
        connection.getAdmin().createTable(table.setDurability(Durability.SKIP_WAL).build(), splits);
        try (var writer = connection.getBufferedMutator(TableName.valueOf(name))) {
            for (int row = 0; row < rows; row++) {
                writer.mutate(put.apply(row));
            }
        }
    }

    static void reshape(Admin admin) throws Exception {
        TableName large = TableName.valueOf("large");
        admin.flush(large);
        List<RegionInfo> regions = new ArrayList<>(admin.getRegions(large));
        regions.sort((a, b) -> Arrays.compare(a.getStartKey(), b.getStartKey()));
        admin.splitRegionAsync(regions.get(0).getRegionName(), toBytes("045000")).get();
        // There is one server, so a region moves by closing and opening again.
        admin.unassign(regions.get(1).getRegionName(), false);
        admin.assign(regions.get(1).getRegionName());
    }
}
