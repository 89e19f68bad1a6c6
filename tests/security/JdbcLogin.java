import java.sql.DriverManager;
import java.sql.SQLException;

/** For each URL, prints who the server takes the client for, or the SQLSTATE of its refusal. */
public final class JdbcLogin {
    private JdbcLogin() {}

    public static void main(String[] urls) {
        for (var url : urls) {
            try (var connection = DriverManager.getConnection(url);
                    var rows = connection.createStatement().executeQuery("SELECT system_user")) {
                rows.next();
                System.out.println(rows.getString(1));
            } catch (SQLException refusal) {
                System.out.println(refusal.getSQLState());
                System.err.println(refusal);
            }
        }
    }
}
