import java.lang.reflect.*;
import java.sql.*;
import java.util.*;
import org.postgresql.PGConnection;

public class WithJDBC {
  static void expect(Object got, Object want) {
    if (!got.toString().equals(want.toString())) throw new AssertionError("got " + got + ", want " + want);
  }

  static List<String> rows(ResultSet result, String... columns) throws SQLException {
    var rows = new ArrayList<String>();
    while (result.next()) {
      var row = new StringJoiner(" ");
      for (var column : columns) row.add(result.getString(column));
      rows.add(row.toString());
    }
    return rows;
  }

  static Connection connect() throws SQLException {
    var env = System.getenv();
    return DriverManager.getConnection("jdbc:postgresql://" + env.get("PGHOST") + ":" + env.get("PGPORT") + "/freshet", env.get("PGUSER"), env.get("PGPASSWORD"));
  }

  static void metadata(DatabaseMetaData meta) throws Exception {
    expect(rows(meta.getSchemas(), "TABLE_SCHEM"), "[freshet, information_schema, pg_catalog, public]");
    expect(rows(meta.getTables(null, "public", "%", new String[] {"TABLE", "MATERIALIZED VIEW"}), "TABLE_NAME", "TABLE_TYPE"), "[totals MATERIALIZED VIEW, orders TABLE]");
    expect(rows(meta.getTables(null, "freshet", "accuracy", null), "TABLE_TYPE"), "[VIEW]");
    expect(rows(meta.getColumns(null, null, "orders", "%"), "COLUMN_NAME", "TYPE_NAME", "IS_NULLABLE", "COLUMN_DEF"), "[id int4 NO null, region text NO null, amount numeric YES 0]");
    expect(rows(meta.getPrimaryKeys(null, null, "orders"), "PK_NAME", "COLUMN_NAME", "KEY_SEQ"), "[orders_pkey id 1]");
    expect(rows(meta.getIndexInfo(null, null, "orders", true, false), "INDEX_NAME", "COLUMN_NAME"), "[orders_pkey id]");
    expect(rows(meta.getFunctions(null, null, "current_epoch"), "FUNCTION_SCHEM"), "[pg_catalog]");

    // Every other listing must at least run.
    for (Method method : DatabaseMetaData.class.getMethods()) {
      if (method.getReturnType() != ResultSet.class) continue;
      var args = Arrays.stream(method.getParameterTypes()).map(t -> t == int.class ? (Object) 0 : t == boolean.class ? (Object) false : t == String.class ? "orders" : null).toArray();
      try {
        rows((ResultSet) method.invoke(meta, args));
      } catch (InvocationTargetException e) {
        if (!(e.getCause() instanceof SQLFeatureNotSupportedException)) throw e;
      }
    }
  }

  public static void main(String[] args) throws Exception {
    try (var conn = connect(); var follower = connect()) {
      metadata(conn.getMetaData());

      conn.setAutoCommit(false);
      var insert = conn.prepareStatement("INSERT INTO orders VALUES (?, 'west', 1)");
      for (int id = 2; id < 9; id++) { // past the fifth run the driver prepares it, and turns to binary
        insert.setInt(1, id);
        insert.addBatch();
      }
      insert.executeBatch();
      conn.commit();

      var paged = conn.createStatement();
      paged.setFetchSize(3);
      var result = paged.executeQuery("SELECT id, amount FROM orders ORDER BY id");
      var columns = result.getMetaData();
      expect(List.of(columns.getTableName(1), columns.isNullable(1), columns.isNullable(2), columns.getPrecision(2), columns.getScale(2)), "[orders, 0, 1, 12, 2]");
      expect(rows(result, "id"), "[1, 2, 3, 4, 5, 6, 7, 8]");
      conn.setAutoCommit(true);

      var epoch = rows(conn.createStatement().executeQuery("SELECT current_epoch()"), "current_epoch").get(0);
      var changes = follower.unwrap(PGConnection.class).getCopyAPI().copyOut("COPY (SUBSCRIBE totals AFTER " + epoch + ") TO STDOUT");
      conn.createStatement().execute("INSERT INTO orders VALUES (9, 'done', 1)");
      expect(new String(changes.readFromCopy()).split("\t", 2)[1], "1\tdone\t1.00\n");
    }
  }
}
