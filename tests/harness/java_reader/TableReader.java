import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import java.io.BufferedReader;
import java.io.FileDescriptor;
import java.io.FileOutputStream;
import java.io.InputStreamReader;
import java.io.PrintStream;
import java.math.BigDecimal;
import java.nio.ByteBuffer;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.HexFormat;
import java.util.List;
import java.util.Map;
import java.util.UUID;
import org.apache.iceberg.BaseTable;
import org.apache.iceberg.FileFormat;
import org.apache.iceberg.FileScanTask;
import org.apache.iceberg.Schema;
import org.apache.iceberg.StaticTableOperations;
import org.apache.iceberg.StructLike;
import org.apache.iceberg.Table;
import org.apache.iceberg.TableScan;
import org.apache.iceberg.aws.s3.S3FileIO;
import org.apache.iceberg.data.InternalRecordWrapper;
import org.apache.iceberg.data.Record;
import org.apache.iceberg.data.orc.GenericOrcReader;
import org.apache.iceberg.data.parquet.GenericParquetReaders;
import org.apache.iceberg.expressions.Evaluator;
import org.apache.iceberg.expressions.Expression;
import org.apache.iceberg.expressions.ExpressionParser;
import org.apache.iceberg.expressions.Expressions;
import org.apache.iceberg.hadoop.HadoopFileIO;
import org.apache.iceberg.io.CloseableIterable;
import org.apache.iceberg.io.FileIO;
import org.apache.iceberg.io.InputFile;
import org.apache.iceberg.mapping.NameMapping;
import org.apache.iceberg.mapping.NameMappingParser;
import org.apache.iceberg.orc.ORC;
import org.apache.iceberg.parquet.Parquet;
import org.apache.iceberg.util.ByteBuffers;

/**
 * Reads tables with Apache Iceberg's library, as an engine does: it plans splits under a filter,
 * and hands each one's residual and the name mapping to the file reader. Each line of input is a
 * request {metadata, properties, filter}; each line of output is {rows} or {error}.
 */
public class TableReader {
  private static final ObjectMapper JSON = new ObjectMapper();
  private static final Map<JsonNode, FileIO> STORES = new HashMap<>();

  public static void main(String[] arguments) throws Exception {
    var input = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
    var output = new PrintStream(new FileOutputStream(FileDescriptor.out), true, "UTF-8");
    for (String line; (line = input.readLine()) != null; ) {
      Map<String, Object> reply;
      try {
        reply = Map.of("rows", scan(JSON.readTree(line)));
      } catch (Exception failure) {
        failure.printStackTrace();
        reply = Map.of("error", failure.toString());
      }
      output.println(JSON.writeValueAsString(reply));
    }
    System.exit(0);
  }

  private static FileIO store(JsonNode properties) {
    if (properties.isEmpty()) {
      return new HadoopFileIO(new org.apache.hadoop.conf.Configuration());
    }
    var settings = new HashMap<String, String>();
    properties.properties().forEach(pair -> settings.put(pair.getKey(), pair.getValue().asText()));
    var store = new S3FileIO();
    store.initialize(settings);
    return store;
  }

  private static List<Object> scan(JsonNode request) throws Exception {
    FileIO store = STORES.computeIfAbsent(request.get("properties"), TableReader::store);
    var operations = new StaticTableOperations(request.get("metadata").asText(), store);
    Table table = new BaseTable(operations, "table");
    Expression filter = ExpressionParser.fromJson(request.get("filter").toString());
    TableScan scan = table.newScan().filter(filter);
    Schema schema = scan.schema();
    var matches = new Evaluator(schema.asStruct(), filter);
    var wrapper = new InternalRecordWrapper(schema.asStruct());
    var rows = new ArrayList<Object>();
    try (var tasks = scan.planFiles()) {
      for (FileScanTask task : tasks) {
        for (FileScanTask split : task.split(1024)) {
          try (var records = open(table, schema, split)) {
            for (Record record : records) {
              if (matches.eval(wrapper.wrap(record))) {
                rows.add(plain(record));
              }
            }
          }
        }
      }
    }
    return rows;
  }

  private static CloseableIterable<Record> open(Table table, Schema schema, FileScanTask split) {
    String text = table.properties().get("schema.name-mapping.default");
    NameMapping mapping = text == null ? null : NameMappingParser.fromJson(text);
    InputFile file = table.io().newInputFile(split.file());
    if (split.file().format() == FileFormat.ORC) {
      // The library cannot push a filter on nanoseconds down to ORC.
      boolean nanos = schema.columns().stream().anyMatch(c -> c.type().toString().endsWith("_ns"));
      return ORC.read(file)
          .project(schema)
          .withNameMapping(mapping)
          .split(split.start(), split.length())
          .filter(nanos ? Expressions.alwaysTrue() : split.residual())
          .createReaderFunc(stored -> GenericOrcReader.buildReader(schema, stored))
          .build();
    }
    return Parquet.read(file)
        .project(schema)
        .withNameMapping(mapping)
        .split(split.start(), split.length())
        .filter(split.residual())
        .createReaderFunc(stored -> GenericParquetReaders.buildReader(schema, stored))
        .build();
  }

  /** Structs become arrays, maps arrays of pairs, bytes hex, and what JSON lacks ISO text. */
  private static Object plain(Object value) {
    if (value instanceof StructLike struct) {
      var fields = new ArrayList<Object>();
      for (int i = 0; i < struct.size(); i++) {
        fields.add(plain(struct.get(i, Object.class)));
      }
      return fields;
    } else if (value instanceof List<?> list) {
      return list.stream().map(TableReader::plain).toList();
    } else if (value instanceof Map<?, ?> map) {
      return plain(map.entrySet().stream().toList());
    } else if (value instanceof Map.Entry<?, ?> entry) {
      return new Object[] {plain(entry.getKey()), plain(entry.getValue())};
    } else if (value instanceof ByteBuffer buffer) {
      return plain(ByteBuffers.toByteArray(buffer));
    } else if (value instanceof byte[] bytes) {
      return HexFormat.of().formatHex(bytes);
    } else if (value instanceof BigDecimal decimal) {
      return decimal.toPlainString();
    } else if (value instanceof Float number) {
      return number.doubleValue();
    } else if (value instanceof java.time.temporal.Temporal || value instanceof UUID) {
      return value.toString();
    }
    return value;
  }
}
