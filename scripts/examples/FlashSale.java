import java.sql.Connection;
import java.sql.DriverManager;
import java.sql.PreparedStatement;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.time.Duration;
import picket.Lease;
import picket.LockOptions;
import picket.PicketClient;
import picket.PicketException;
import picket.PicketException.Kind;

/**
 * Sells an item from the tables in stock.sql until none is left. Run several at once.
 *
 * <p>Usage: java -cp picket.jar:postgresql.jar FlashSale.java SKU
 *
 * <p>PICKET_SERVER names the daemons, and the usual PG* variables the database.
 */
public final class FlashSale {
    private static final LockOptions OPTIONS = new LockOptions().ttl(Duration.ofSeconds(3));

    private FlashSale() {}

    public static void main(String[] args) throws InterruptedException, SQLException {
        if (args.length != 1 || !args[0].matches("\\d{1,18}")) {
            System.err.println("Usage: FlashSale SKU");
            System.exit(1);
        }
        long sku = Long.parseLong(args[0]);
        try (Connection database = connect(); PicketClient picket = new PicketClient()) {
            for (boolean more = true; more;) {
                try (Lease lease = picket.acquire("stock:" + sku, OPTIONS)) {
                    more = sellOne(database, sku, lease);
                } catch (SQLException | PicketException e) {
                    if (!mayRetry(e)) {
                        throw e;
                    }
                    System.err.println(e.getMessage());
                }
            }
        }
    }

    /** Returns false when the item is sold out. */
    private static boolean sellOne(Connection database, long sku, Lease lease)
        throws InterruptedException, SQLException {
        // Stamping the token before the read shuts out every earlier holder from here on.
        query(database, "SELECT picket_fence(?, ?)", lease.name(), lease.token());
        int qty = Integer.parseInt(query(database, "SELECT qty FROM stock WHERE sku = ?", sku));
        if (qty == 0) {
            System.out.println("sold out");
            return false;
        }
        Thread.sleep(50); // the payment
        query(database, "SELECT sell(?, ?, ?, 'java')", sku, lease.token(), qty - 1);
        System.out.println("sold one, " + (qty - 1) + " left");
        return true;
    }

    private static boolean mayRetry(Exception e) {
        if (e instanceof SQLException) {
            return "PK001".equals(((SQLException) e).getSQLState());
        }
        Kind kind = ((PicketException) e).kind();
        return kind == Kind.LOST || kind == Kind.UNAVAILABLE;
    }

    private static String query(Connection database, String sql, Object... values)
        throws SQLException {
        try (PreparedStatement statement = database.prepareStatement(sql)) {
            for (int i = 0; i < values.length; i++) {
                statement.setObject(i + 1, values[i]);
            }
            ResultSet rows = statement.executeQuery();
            if (!rows.next()) {
                throw new SQLException("no such item");
            }
            return rows.getString(1);
        }
    }

    private static Connection connect() throws SQLException {
        var env = System.getenv();
        String user = env.getOrDefault("PGUSER", System.getProperty("user.name"));
        String url = "jdbc:postgresql://" + env.getOrDefault("PGHOST", "localhost") + ":"
            + env.getOrDefault("PGPORT", "5432") + "/" + env.getOrDefault("PGDATABASE", user);
        return DriverManager.getConnection(url, user, env.get("PGPASSWORD"));
    }
}
