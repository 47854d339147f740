// Browses the port at the given URL as a BI tool does, and prints what it finds.

import java.sql.Connection;
import java.sql.DatabaseMetaData;
import java.sql.DriverManager;
import java.sql.JDBCType;
import java.sql.ResultSet;

public class Browse {
    public static void main(String[] arguments) throws Exception {
        try (Connection connection = DriverManager.getConnection(arguments[0])) {
            DatabaseMetaData data = connection.getMetaData();
            for (ResultSet row = data.getSchemas(); row.next(); )
                System.out.println("schema " + row.getString("TABLE_SCHEM"));
            for (ResultSet row = data.getTables(null, null, "%", new String[] {"TABLE", "VIEW"}); row.next(); )
                System.out.println("view " + row.getString("TABLE_SCHEM") + "." + row.getString("TABLE_NAME"));
            for (ResultSet row = data.getColumns(null, "main", "stalls", "%"); row.next(); )
                System.out.println("column " + row.getString("COLUMN_NAME") + " " + JDBCType.valueOf(row.getInt("DATA_TYPE")));
            System.out.println("keys " + data.getPrimaryKeys(null, "main", "jobs").next() + " "
                + data.getImportedKeys(null, "main", "jobs").next() + " "
                + data.getIndexInfo(null, "main", "jobs", false, true).next());
            System.out.println("types " + data.getTypeInfo().next());
            ResultSet row = connection.createStatement().executeQuery("SELECT count(*) FROM \"more\".\"timeline\"");
            row.next();
            System.out.println("seconds " + row.getLong(1));
        }
    }
}
