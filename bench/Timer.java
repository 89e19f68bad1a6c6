import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.nio.charset.StandardCharsets;
import java.sql.DriverManager;
import java.sql.SQLException;

/** Runs each line of the input through JDBC, and prints its nanoseconds and rows, or its error. */
public class Timer {
    public static void main(String[] arguments) throws Exception {
        var input = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
        try (var connection = DriverManager.getConnection(arguments[0])) {
            for (String sql; (sql = input.readLine()) != null; ) {
                long start = System.nanoTime();
                try (var statement = connection.createStatement(); var result = statement.executeQuery(sql)) {
                    int columns = result.getMetaData().getColumnCount();
                    long rows = 0;
                    for (; result.next(); rows++) {
                        for (int column = 1; column <= columns; column++) {
                            result.getObject(column);
                        }
                    }
                    System.out.println((System.nanoTime() - start) + " " + rows);
                } catch (SQLException error) {
                    System.out.println("error " + error.getMessage().replace('\n', ' '));
                }
            }
        }
    }
}
