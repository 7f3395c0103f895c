import static org.apache.iceberg.types.Types.NestedField.optional;

import java.math.BigDecimal;
import java.nio.ByteBuffer;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.*;
import org.apache.hadoop.conf.Configuration;
import org.apache.iceberg.*;
import org.apache.iceberg.hadoop.HadoopTables;
import org.apache.iceberg.types.Types;

/**
 * Usage: MANIFEST-COPY FOLDER. Writes a table of each format version with Apache Iceberg's library,
 * has its manifests copied, and prints the scan of the original and of the copy.
 */
public class CompareInJava {
  static final Schema SCHEMA =
      new Schema(
          optional(1, "id", Types.IntegerType.get()),
          optional(2, "key", Types.UUIDType.get()),
          optional(3, "price", Types.DecimalType.of(9, 2)),
          optional(4, "ratio", Types.FloatType.get()),
          optional(5, "at", Types.TimestampType.withZone()));
  static final PartitionSpec SPEC =
      PartitionSpec.builderFor(SCHEMA)
          .identity("id").identity("key").truncate("price", 10).identity("ratio").day("at")
          .build();

  public static void main(String[] arguments) throws Exception {
    for (int version = 1; version <= 3; version++) {
      Path folder = Path.of(arguments[1], "v" + version);
      Table table = write(folder.toString(), version);
      String metadata = ((HasTableOperations) table).operations().current().metadataFileLocation();
      metadata = metadata.replaceFirst("^file:", "");
      String target = String.valueOf(Math.max(version, 2));
      new ProcessBuilder(arguments[0], metadata, folder + "/copy", target)
          .inheritIO().start().waitFor();
      String original = Files.readString(Path.of(metadata));
      String list = table.currentSnapshot().manifestListLocation();
      print("original " + version, table, original);
      print("copy " + version, table, original.replace(list, folder + "/copy/list.avro"));
    }
    System.exit(0);
  }

  static Table write(String location, int version) {
    String codec = List.of("gzip", "uncompressed", "gzip").get(version - 1);
    Map<String, String> properties =
        Map.of("format-version", "" + version, "write.avro.compression-codec", codec);
    Table table = new HadoopTables(new Configuration()).create(SCHEMA, SPEC, properties, location);
    table.newFastAppend().appendFile(data(1)).appendFile(data(2)).appendFile(data(3)).commit();
    table.newDelete().deleteFile(data(2)).commit();
    table.newFastAppend().appendFile(data(4)).appendFile(data(5)).commit();
    if (version > 1) {
      FileMetadata.Builder positions = deletes(1).ofPositionDeletes().withReferencedDataFile(path(1));
      if (version == 3) {
        positions.withFormat(FileFormat.PUFFIN).withContentOffset(4).withContentSizeInBytes(40);
      }
      DeleteFile equalities = deletes(3).ofEqualityDeletes(1, 3).build();
      table.newRowDelta().addDeletes(positions.build()).addDeletes(equalities).commit();
    }
    table.updateSchema().updateColumn("id", Types.LongType.get())
        .updateColumn("ratio", Types.DoubleType.get())
        .updateColumn("price", Types.DecimalType.of(20, 2)).commit();
    return table;
  }

  static String path(int n) {
    return "/data/" + n + ".parquet";
  }

  static PartitionData partition(int n) {
    PartitionData tuple = new PartitionData(SPEC.partitionType());
    Object[] values = {-n, new UUID(-n, n), BigDecimal.valueOf(-130L * n, 2), n / 4f, n - 2};
    for (int i = 0; i < values.length; i++) {
      tuple.set(i, n == 5 ? null : values[i]);
    }
    return tuple;
  }

  static DataFile data(int n) {
    Map<Integer, ByteBuffer> bounds = Map.of(1, ByteBuffer.wrap(new byte[] {(byte) n, 0, 0, 0}));
    Metrics metrics =
        new Metrics(10L * n, Map.of(1, 7L), Map.of(1, 8L, 4, 9L), Map.of(4, 1L), Map.of(4, 2L), bounds, bounds);
    return DataFiles.builder(SPEC).withPath(path(n)).withFileSizeInBytes(100 + n)
        .withPartition(partition(n)).withMetrics(metrics).withSplitOffsets(List.of(4L, 50L)).build();
  }

  static FileMetadata.Builder deletes(int n) {
    return FileMetadata.deleteFileBuilder(SPEC).withPath("/deletes/" + n + ".parquet")
        .withFileSizeInBytes(50).withRecordCount(1).withPartition(partition(n));
  }

  static void print(String label, Table original, String metadata) throws Exception {
    TableOperations operations =
        new StaticTableOperations(TableMetadataParser.fromJson(metadata), original.io(), null);
    try (var tasks = new BaseTable(operations, label).newScan().includeColumnStats().planFiles()) {
      for (FileScanTask task : tasks) {
        System.out.println(label + " " + task.file() + " " + task.deletes());
      }
    }
  }
}
