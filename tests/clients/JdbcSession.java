import java.math.BigDecimal;
import java.sql.Connection;
import java.sql.DatabaseMetaData;
import java.sql.DriverManager;
import java.sql.PreparedStatement;
import java.sql.ResultSet;
import java.sql.ResultSetMetaData;
import java.sql.SQLException;
import java.sql.Statement;
import java.sql.Timestamp;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;

/** Browses and queries through pgjdbc. Its arguments are a URL and a query. */
public final class JdbcSession {
    /** More than the five runs after which the driver names a statement and asks for binary results. */
    private static final int REPEATS = 7;

    public static void main(String[] arguments) throws SQLException {
        try (Connection connection = DriverManager.getConnection(arguments[0])) {
            line(connection.getSchema(), connection.getTransactionIsolation(), connection.isValid(0));
            browse(connection.getMetaData());
            fetch(connection, arguments[1]);
            passParameters(connection);
            timeOut(connection);
            page(connection);
        }
    }

    private static void browse(DatabaseMetaData catalog) throws SQLException {
        line(catalog.getDatabaseMajorVersion(), catalog.getMaxColumnNameLength());
        line(catalog.getSQLKeywords().contains("ilike"), catalog.getTypeInfo().next());
        print(catalog.getSchemas(null, "public"));
        print(catalog.getTables(null, "public", "%", new String[] {"TABLE", "VIEW"}));
        print(catalog.getColumns(null, "public", "kinds", "%"));
        print(catalog.getPrimaryKeys(null, "public", "kinds"));
        print(catalog.getImportedKeys(null, "public", "kinds"));
        print(catalog.getIndexInfo(null, "public", "kinds", false, true));
        print(catalog.getFunctions(null, "public", "%"));
        print(catalog.getProcedures(null, "public", "%"));
    }

    private static void fetch(Connection connection, String query) throws SQLException {
        try (PreparedStatement statement = connection.prepareStatement(query)) {
            ResultSetMetaData columns = statement.getMetaData();
            for (int i = 1; i <= columns.getColumnCount(); i++) {
                line(columns.getTableName(i), columns.getColumnLabel(i), columns.getColumnTypeName(i),
                        columns.getPrecision(i), columns.getScale(i), columns.isNullable(i));
            }
            for (int run = 0; run < REPEATS; run++) {
                print(statement.executeQuery());
            }
        }
    }

    private static void passParameters(Connection connection) throws SQLException {
        String query = "SELECT id FROM kinds WHERE whole = ? AND word LIKE ? AND moment < ? AND amount > ?"
                + " AND id = ANY(?) AND bytes = ? AND flag IS DISTINCT FROM ?";
        try (PreparedStatement statement = connection.prepareStatement(query)) {
            statement.setInt(1, 70_000);
            statement.setString(2, "pl%");
            statement.setTimestamp(3, Timestamp.valueOf("2025-01-01 00:00:00"));
            statement.setBigDecimal(4, new BigDecimal("0.5"));
            statement.setArray(5, connection.createArrayOf("int4", new Integer[] {1, 2}));
            statement.setBytes(6, new byte[] {'a', 'b', 'c'});
            statement.setNull(7, java.sql.Types.BOOLEAN);
            for (int run = 0; run < REPEATS; run++) {
                print(statement.executeQuery());
            }
        }
    }

    private static void timeOut(Connection connection) {
        try (Statement statement = connection.createStatement()) {
            statement.setQueryTimeout(1);
            statement.execute("SELECT pg_sleep(600)");
        } catch (SQLException error) {
            line(error.getSQLState());
        }
    }

    private static void page(Connection connection) throws SQLException {
        connection.setAutoCommit(false);
        connection.setReadOnly(true);
        try (Statement statement = connection.createStatement()) {
            statement.setFetchSize(3);
            print(statement.executeQuery("SELECT * FROM orders ORDER BY id"));
        }
        connection.commit();
    }

    private static void print(ResultSet rows) throws SQLException {
        try (rows) {
            while (rows.next()) {
                List<Object> values = new ArrayList<>();
                for (int i = 1; i <= rows.getMetaData().getColumnCount(); i++) {
                    Object value = rows.getObject(i);
                    values.add(value instanceof byte[] bytes ? Arrays.toString(bytes) : value);
                }
                line(values.toArray());
            }
        }
    }

    private static void line(Object... values) {
        System.out.println(Arrays.toString(values));
    }
}
