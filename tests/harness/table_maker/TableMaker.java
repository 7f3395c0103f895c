import com.fasterxml.jackson.core.json.*;
import com.fasterxml.jackson.databind.*;
import com.fasterxml.jackson.databind.json.JsonMapper;
import java.io.*;
import java.util.*;
import org.apache.iceberg.*;
import org.apache.iceberg.catalog.TableIdentifier;
import org.apache.iceberg.data.*;
import org.apache.iceberg.data.Record;
import org.apache.iceberg.deletes.*;
import org.apache.iceberg.expressions.*;
import org.apache.iceberg.io.*;
import org.apache.iceberg.mapping.*;
import org.apache.iceberg.orc.OrcMetrics;
import org.apache.iceberg.parquet.ParquetUtil;
import org.apache.iceberg.rest.RESTCatalog;
import org.apache.iceberg.types.*;
import org.apache.spark.sql.*;
import org.apache.spark.sql.catalyst.InternalRow;

/**
 * Builds tables with Iceberg's Java library, which takes milliseconds per commit, and reads them
 * with Spark. Each line of input is one step, and gets one line in answer.
 */
public class TableMaker {
  record Place(DataFile file, long position) {}

  static RESTCatalog catalog = new RESTCatalog();
  static SparkSession spark;
  static Table table;
  static Map<Long, Place> places = new HashMap<>();
  static Map<String, DeleteFile> vectors = new HashMap<>();
  static Map<String, Set<Long>> inVector = new HashMap<>();

  public static void main(String[] arguments) throws Exception {
    PrintStream answers = System.out;
    System.setOut(System.err);
    Map<String, String> client = Map.of("uri", arguments[0], "io-impl", "LocalIO");
    catalog.initialize("lake", client);
    SparkSession.Builder session = SparkSession.builder();
    client.forEach((key, value) -> session.config("spark.sql.catalog.lake." + key, value));
    spark = session.getOrCreate();
    ObjectMapper json =
        JsonMapper.builder()
            .enable(JsonReadFeature.ALLOW_NON_NUMERIC_NUMBERS)
            .enable(JsonWriteFeature.ESCAPE_NON_ASCII)
            .disable(JsonWriteFeature.WRITE_NAN_AS_STRINGS)
            .build();
    BufferedReader steps = new BufferedReader(new InputStreamReader(System.in));
    for (String line; (line = steps.readLine()) != null; ) {
      Object answer;
      try {
        answer = Map.of("result", take(json.readTree(line)));
      } catch (Exception | AssertionError failure) {
        failure.printStackTrace();
        answer = Map.of("error", failure.toString());
      }
      answers.println(json.writeValueAsString(answer));
    }
    System.exit(0);
  }

  static Object take(JsonNode step) throws Exception {
    String name = step.path("name").asText();
    switch (step.get("do").asText()) {
      case "create" -> {
        table =
            catalog.createTable(
                TableIdentifier.parse(name),
                SchemaParser.fromJson(step.get("schema").toString()),
                PartitionSpec.unpartitioned(),
                step.get("location").asText(),
                Map.of("format-version", step.get("version").asText()));
      }
      case "read" -> {
        return read(step.get("sql").asText());
      }
      case "append" -> append(step);
      case "import" -> importFile(step);
      case "delete positions" -> deletePositions(step);
      case "delete values" -> deleteValues(step);
      case "drop file" -> table.newDelete().deleteFile(placeOf(step.get("id")).file).commit();
      case "alter" -> alter(step);
      case "partition" -> table.updateSpec().addField(term(step)).commit();
      case "unpartition" -> table.updateSpec().removeField(term(step)).commit();
      case "set" -> table.updateProperties().set(name, step.get("value").asText()).commit();
      case "map names" -> {
        String mapping = NameMappingParser.toJson(MappingUtil.create(table.schema()));
        table.updateProperties().set(TableProperties.DEFAULT_NAME_MAPPING, mapping).commit();
      }
      case "rewrite manifests" -> table.rewriteManifests().clusterBy(file -> 0).commit();
      case "expire" -> table.expireSnapshots().expireOlderThan(Long.MAX_VALUE).commit();
      case "tag" -> table.manageSnapshots().createTag(name, head()).commit();
      case "branch" -> table.manageSnapshots().createBranch(name, head()).commit();
      default -> throw new IllegalArgumentException(step.toString());
    }
    return Map.of("head", head(), "schema", SchemaParser.toJson(table.schema()));
  }

  static long head() {
    return table.currentSnapshot() == null ? 0 : table.currentSnapshot().snapshotId();
  }

  static Place placeOf(JsonNode id) {
    return places.get(id.asLong());
  }

  static List<Object> read(String sql) {
    Dataset<Row> query = spark.sql(sql);
    List<Object> rows = new ArrayList<>();
    for (InternalRow row : query.queryExecution().executedPlan().executeCollect())
      rows.add(Values.fromSpark(query.schema(), row));
    return rows;
  }

  static Term term(JsonNode step) {
    String column = step.get("name").asText();
    return switch (step.get("transform").asText()) {
      case "bucket" -> Expressions.bucket(column, 2);
      case "truncate" -> Expressions.truncate(column, 2);
      case "year" -> Expressions.year(column);
      case "month" -> Expressions.month(column);
      case "day" -> Expressions.day(column);
      default -> Expressions.ref(column);
    };
  }

  static void alter(JsonNode step) {
    UpdateSchema update = table.updateSchema();
    String name = step.get("name").asText();
    String to = step.path("to").asText();
    switch (step.get("how").asText()) {
      case "add" -> {
        Type type = Types.fromPrimitiveString(to);
        Literal<?> initial = step.has("default") ? Literal.of(step.get("default").asInt()) : null;
        update.addColumn(step.path("parent").textValue(), name, type, null, initial);
      }
      case "drop" -> update.deleteColumn(name);
      case "rename" -> update.renameColumn(name, to);
      case "widen" -> update.updateColumn(name, Types.fromPrimitiveString(to));
      case "loosen" -> update.makeColumnOptional(name);
      default -> update.moveFirst(name);
    }
    update.commit();
  }

  static OutputFileFactory files(FileFormat format) {
    return OutputFileFactory.builderFor(table, 0, 0).format(format).build();
  }

  static FileFormat format(JsonNode step) {
    return FileFormat.fromString(step.get("format").asText());
  }

  static Map<PartitionKey, List<Record>> partitioned(JsonNode rows, PartitionSpec spec) {
    Map<PartitionKey, List<Record>> groups = new LinkedHashMap<>();
    for (JsonNode row : rows) {
      Record record = (Record) Values.toIceberg(table.schema().asStruct(), row);
      PartitionKey key = new PartitionKey(spec, table.schema());
      key.partition(new InternalRecordWrapper(table.schema().asStruct()).wrap(record));
      groups.computeIfAbsent(key, unused -> new ArrayList<>()).add(record);
    }
    return groups;
  }

  static void remember(DataFile file, List<Record> rows) {
    for (int i = 0; i < rows.size(); i++)
      places.put((Long) rows.get(i).getField("id"), new Place(file, i));
  }

  static void append(JsonNode step) throws IOException {
    AppendFiles append = step.get("merge").asBoolean() ? table.newAppend() : table.newFastAppend();
    var writers = new GenericFileWriterFactory.Builder(table).dataFileFormat(format(step)).build();
    for (var group : partitioned(step.get("rows"), table.spec()).entrySet()) {
      var file = files(format(step)).newOutputFile(table.spec(), group.getKey());
      DataWriter<Record> writer = writers.newDataWriter(file, table.spec(), group.getKey());
      try (writer) {
        writer.write(group.getValue());
      }
      append.appendFile(writer.toDataFile());
      remember(writer.toDataFile(), group.getValue());
    }
    append.commit();
  }

  /** Adds another writer's file without field ids, as Spark's add_files does. */
  static void importFile(JsonNode step) {
    InputFile input = table.io().newInputFile(step.get("path").asText());
    NameMapping mapping =
        NameMappingParser.fromJson(table.properties().get(TableProperties.DEFAULT_NAME_MAPPING));
    MetricsConfig config = MetricsConfig.forTable(table);
    var group = partitioned(step.get("rows"), table.spec()).entrySet().iterator().next();
    Metrics metrics =
        !step.get("metrics").asBoolean()
            ? new Metrics((long) group.getValue().size(), null, null, null, null)
            : format(step) == FileFormat.ORC
                ? OrcMetrics.fromInputFile(input, config, mapping)
                : ParquetUtil.fileMetrics(input, config, mapping);
    DataFiles.Builder builder = DataFiles.builder(table.spec()).withInputFile(input);
    if (table.spec().isPartitioned()) builder.withPartition(group.getKey());
    DataFile file = builder.withFormat(format(step)).withMetrics(metrics).build();
    table.newFastAppend().appendFile(file).commit();
    remember(file, group.getValue());
  }

  static void deletePositions(JsonNode step) throws IOException {
    Map<DataFile, Set<Long>> doomed = new LinkedHashMap<>();
    for (JsonNode id : step.get("ids"))
      doomed.computeIfAbsent(placeOf(id).file, unused -> new TreeSet<>()).add(placeOf(id).position);
    RowDelta delta = table.newRowDelta().validateFromSnapshot(head());
    if (TableUtil.formatVersion(table) >= 3) writeVectors(doomed, delta);
    else writePositionFiles(doomed, format(step), delta);
    delta.commit();
  }

  /** One delete file per partition. */
  static void writePositionFiles(Map<DataFile, Set<Long>> doomed, FileFormat format, RowDelta delta)
      throws IOException {
    Map<String, List<DataFile>> groups = new TreeMap<>();
    for (DataFile file : doomed.keySet())
      groups.computeIfAbsent(file.specId() + " " + file.partition(), k -> new ArrayList<>()).add(file);
    var writers = new GenericFileWriterFactory.Builder(table).deleteFileFormat(format).build();
    for (List<DataFile> group : groups.values()) {
      group.sort(Comparator.comparing(DataFile::location));
      PartitionSpec spec = table.specs().get(group.get(0).specId());
      var output = files(format).newOutputFile();
      var writer = writers.newPositionDeleteWriter(output, spec, group.get(0).partition());
      try (writer) {
        for (DataFile file : group)
          for (long position : doomed.get(file)) {
            writer.write(PositionDelete.<Record>create().set(file.location(), position));
            inVector.computeIfAbsent(file.location(), unused -> new TreeSet<>()).add(position);
          }
      }
      delta.addDeletes(writer.toDeleteFile());
    }
  }

  /** A data file's new vector holds all its earlier position deletes, and replaces its old one. */
  static void writeVectors(Map<DataFile, Set<Long>> doomed, RowDelta delta) throws IOException {
    BaseDVFileWriter writer = new BaseDVFileWriter(files(FileFormat.PUFFIN), path -> null);
    try (writer) {
      for (DataFile file : doomed.keySet()) {
        Set<Long> all = inVector.computeIfAbsent(file.location(), unused -> new TreeSet<>());
        all.addAll(doomed.get(file));
        for (long position : all)
          writer.delete(file.location(), position, table.specs().get(file.specId()), file.partition());
      }
    }
    for (DeleteFile vector : writer.result().deleteFiles()) {
      DeleteFile old = vectors.put(vector.referencedDataFile(), vector);
      if (old != null) delta.removeDeletes(old);
      delta.addDeletes(vector);
    }
  }

  /** Equality deletes, in the rows' partitions or, if global, under the table's first spec. */
  static void deleteValues(JsonNode step) throws IOException {
    List<String> names = new ArrayList<>();
    step.get("columns").forEach(column -> names.add(column.asText()));
    Schema keys = table.schema().select(names);
    PartitionSpec spec = step.get("global").asBoolean() ? table.specs().get(0) : table.spec();
    var writers =
        new GenericFileWriterFactory.Builder(table)
            .deleteFileFormat(format(step))
            .equalityDeleteRowSchema(step.get("whole rows").asBoolean() ? table.schema() : keys)
            .equalityFieldIds(names.stream().mapToInt(n -> keys.findField(n).fieldId()).toArray())
            .build();
    RowDelta delta = table.newRowDelta();
    for (var group : partitioned(step.get("rows"), spec).entrySet()) {
      var output = files(format(step)).newOutputFile();
      var writer = writers.newEqualityDeleteWriter(output, spec, group.getKey());
      try (writer) {
        for (Record row : group.getValue()) {
          Record key = GenericRecord.create(keys);
          for (String name : names) key.setField(name, row.getField(name));
          writer.write(step.get("whole rows").asBoolean() ? row : key);
        }
      }
      delta.addDeletes(writer.toDeleteFile());
    }
    delta.commit();
  }
}
