import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.io.PrintStream;
import java.nio.charset.StandardCharsets;
import java.util.Iterator;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.table.api.TableEnvironment;
import org.apache.flink.types.Row;

/**
 * Runs each line of standard input as Flink SQL, to its end. It answers with a line per row, with
 * tabs between the fields, and then an empty line. The arguments are settings, as KEY=VALUE.
 */
public class FlinkSql {
  public static void main(String[] settings) throws Exception {
    PrintStream answers = System.out;
    System.setOut(System.err);
    Configuration configuration = new Configuration();
    for (String setting : settings) {
      String[] parts = setting.split("=", 2);
      configuration.setString(parts[0], parts[1]);
    }
    TableEnvironment flink = TableEnvironment.create(configuration);
    BufferedReader input =
        new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
    for (String statement = input.readLine(); statement != null; statement = input.readLine()) {
      // Not closed: that cancels the job, and fails once the job has ended.
      Iterator<Row> rows = flink.executeSql(statement).collect();
      while (rows.hasNext()) {
        Row row = rows.next();
        for (int i = 0; i < row.getArity(); i++) {
          answers.print((i == 0 ? "" : "\t") + row.getField(i));
        }
        answers.println();
      }
      answers.println();
      answers.flush();
    }
  }
}
