import com.fasterxml.jackson.databind.JsonNode;
import java.math.BigDecimal;
import java.math.BigInteger;
import java.nio.ByteBuffer;
import java.time.LocalDate;
import java.util.*;
import org.apache.iceberg.data.GenericRecord;
import org.apache.iceberg.types.Type;
import org.apache.iceberg.types.Types;
import org.apache.iceberg.util.DateTimeUtil;
import org.apache.spark.sql.catalyst.InternalRow;
import org.apache.spark.sql.catalyst.util.ArrayData;
import org.apache.spark.sql.catalyst.util.MapData;
import org.apache.spark.sql.types.*;

/** Converts the plain form of values (see harness/lake_model.py) for Iceberg, and from Spark. */
class Values {
  static Object toIceberg(Type type, JsonNode value) {
    if (value.isNull()) return null;
    switch (type.typeId()) {
      case BOOLEAN: return value.asBoolean();
      case INTEGER: return value.asInt();
      case LONG: return value.asLong();
      case FLOAT: return (float) Double.parseDouble(value.asText());
      case DOUBLE: return Double.parseDouble(value.asText());
      case DECIMAL:
        return new BigDecimal(new BigInteger(value.asText()), ((Types.DecimalType) type).scale());
      case DATE: return LocalDate.ofEpochDay(value.asLong());
      case TIMESTAMP:
        return ((Types.TimestampType) type).shouldAdjustToUTC()
            ? DateTimeUtil.timestamptzFromMicros(value.asLong())
            : DateTimeUtil.timestampFromMicros(value.asLong());
      case STRING: return value.asText();
      case UUID: return UUID.fromString(value.asText());
      case FIXED: return HexFormat.of().parseHex(value.asText());
      case BINARY: return ByteBuffer.wrap(HexFormat.of().parseHex(value.asText()));
      case LIST:
        List<Object> items = new ArrayList<>();
        value.forEach(item -> items.add(toIceberg(type.asListType().elementType(), item)));
        return items;
      case MAP:
        Map<Object, Object> map = new LinkedHashMap<>();
        for (JsonNode pair : value)
          map.put(
              toIceberg(type.asMapType().keyType(), pair.get(0)),
              toIceberg(type.asMapType().valueType(), pair.get(1)));
        return map;
      default:
        GenericRecord record = GenericRecord.create(type.asStructType());
        for (Types.NestedField field : type.asStructType().fields())
          record.setField(field.name(), toIceberg(field.type(), value.get(field.name())));
        return record;
    }
  }

  static Object fromSpark(DataType type, Object value) {
    if (value instanceof InternalRow row) {
      Map<String, Object> fields = new LinkedHashMap<>();
      for (StructField field : ((StructType) type).fields()) {
        int at = fields.size();
        Object inner = row.isNullAt(at) ? null : row.get(at, field.dataType());
        fields.put(field.name(), fromSpark(field.dataType(), inner));
      }
      return fields;
    }
    if (value instanceof ArrayData array) return items(((ArrayType) type).elementType(), array);
    if (value instanceof MapData map) {
      List<Object> keys = items(((MapType) type).keyType(), map.keyArray());
      List<Object> values = items(((MapType) type).valueType(), map.valueArray());
      List<Object> pairs = new ArrayList<>();
      for (Object key : keys) pairs.add(Arrays.asList(key, values.get(pairs.size())));
      return pairs;
    }
    if (value instanceof Decimal number) return number.toJavaBigDecimal().unscaledValue();
    if (value instanceof byte[] bytes) return HexFormat.of().formatHex(bytes);
    if (value instanceof Float number) return number.doubleValue();
    boolean plain = value == null || value instanceof Number || value instanceof Boolean;
    return plain ? value : value.toString();
  }

  private static List<Object> items(DataType type, ArrayData array) {
    List<Object> items = new ArrayList<>();
    for (int i = 0; i < array.numElements(); i++)
      items.add(fromSpark(type, array.isNullAt(i) ? null : array.get(i, type)));
    return items;
  }
}
