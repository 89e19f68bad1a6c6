import java.io.ByteArrayOutputStream;
import java.io.DataInputStream;
import java.io.EOFException;
import java.io.FileDescriptor;
import java.io.FileInputStream;
import java.io.FileOutputStream;
import java.io.IOException;
import java.io.OutputStream;
import java.io.PrintStream;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.Executors;
import java.util.concurrent.ScheduledThreadPoolExecutor;
import java.util.concurrent.TimeUnit;
import org.apache.hadoop.hive.ql.exec.UDF;
import org.apache.hadoop.hive.ql.udf.UDFType;
import org.apache.hadoop.hive.ql.udf.generic.GenericUDF;
import org.apache.hadoop.hive.ql.udf.generic.GenericUDFBridge;
import org.apache.hadoop.hive.serde2.SerDeUtils;
import org.apache.hadoop.hive.serde2.objectinspector.ListObjectInspector;
import org.apache.hadoop.hive.serde2.objectinspector.ObjectInspector;
import org.apache.hadoop.hive.serde2.objectinspector.ObjectInspectorConverters;
import org.apache.hadoop.hive.serde2.objectinspector.ObjectInspectorUtils;
import org.apache.hadoop.hive.serde2.objectinspector.PrimitiveObjectInspector;
import org.apache.hadoop.hive.serde2.objectinspector.primitive.PrimitiveObjectInspectorFactory;
import org.apache.hadoop.hive.serde2.objectinspector.primitive.PrimitiveObjectInspectorUtils;
import org.apache.hadoop.hive.serde2.typeinfo.TypeInfoUtils;

/**
 * Runs one Hive function for Wimble, which passes the class's name and a socket as standard input.
 *
 * <p>A request is a count of rows, a length and a batch, and a reply is a length and what
 * WebAssembly would give. The counts and lengths have 32 bits, little end first. A count of -1
 * prepares for a call. The first reply comes unasked, and says if the function is deterministic.
 */
public final class HiveHelper {
  private static final int PREPARE = -1;
  private static final int IDLE_MINUTES_MAX = 10;
  private static final ObjectInspector TEXT =
      PrimitiveObjectInspectorFactory.javaStringObjectInspector;

  private Class<?> type;
  private GenericUDF function;
  private ObjectInspector[] parameters;
  private ObjectInspector result;

  private interface Work {
    byte[] run() throws Exception;
  }

  private HiveHelper() {}

  public static void main(String[] args) throws IOException {
    var input = new DataInputStream(new FileInputStream(FileDescriptor.in));
    var output = new FileOutputStream(FileDescriptor.in);
    System.setOut(new PrintStream(OutputStream.nullOutputStream()));
    System.setErr(System.out);
    var timer = (ScheduledThreadPoolExecutor) Executors.newScheduledThreadPool(1);
    timer.setRemoveOnCancelPolicy(true);
    Runnable exit = () -> Runtime.getRuntime().halt(0);
    // A function that never returns must not outlive the server.
    ProcessHandle.current().parent().ifPresent(server -> server.onExit().thenRun(exit));

    var helper = new HiveHelper();
    reply(output, () -> helper.load(args[0]));
    try {
      while (true) {
        var idle = timer.schedule(exit, IDLE_MINUTES_MAX, TimeUnit.MINUTES);
        int rows = Integer.reverseBytes(input.readInt());
        idle.cancel(false);
        var bytes = new byte[Integer.reverseBytes(input.readInt())];
        input.readFully(bytes);
        var batch = buffer(bytes);
        reply(output, () -> rows == PREPARE ? helper.prepare(batch) : helper.call(rows, batch));
      }
    } catch (EOFException ended) {
      return;
    } finally {
      exit.run();
    }
  }

  private static void reply(OutputStream output, Work work) throws IOException {
    long status = 0;
    byte[] content;
    try {
      content = work.run();
    } catch (Exception | LinkageError | VirtualMachineError | AssertionError error) {
      Throwable cause = error;
      while (cause.getCause() != null) {
        cause = cause.getCause();
      }
      status = 1;
      content = cause.toString().getBytes(StandardCharsets.UTF_8);
    }
    var reply = buffer(new byte[Integer.BYTES + Long.BYTES + content.length]);
    output.write(reply.putInt(Long.BYTES + content.length).putLong(status).put(content).array());
  }

  private byte[] load(String name) throws ClassNotFoundException {
    type = Class.forName(name, false, ClassLoader.getSystemClassLoader());
    if (!GenericUDF.class.isAssignableFrom(type) && !UDF.class.isAssignableFrom(type)) {
      throw new IllegalArgumentException(name + " extends neither UDF nor GenericUDF");
    }
    UDFType declared = type.getAnnotation(UDFType.class);
    boolean isVolatile = declared != null && (!declared.deterministic() || declared.stateful());
    return text(isVolatile ? "volatile" : "deterministic");
  }

  private byte[] prepare(ByteBuffer setup) throws Exception {
    var names = (List<?>) read(setup, inspector("array<string>"), 1).get(0);
    parameters = new ObjectInspector[names.size()];
    for (int i = 0; i < parameters.length; i++) {
      String name = names.get(i).toString();
      parameters[i] = inspector(name.replace("=", ""));
      if (name.startsWith("=")) {
        Object constant = read(setup, parameters[i], 1).get(0);
        parameters[i] = ObjectInspectorUtils.getConstantObjectInspector(parameters[i], constant);
      }
    }
    if (function != null) {
      function.close();
    }
    function =
        UDF.class.isAssignableFrom(type)
            ? new GenericUDFBridge(type.getSimpleName(), false, type.getName())
            : (GenericUDF) type.getDeclaredConstructor().newInstance();
    result = function.initialize(parameters);
    return text(sqlType(result));
  }

  private byte[] call(int rows, ByteBuffer batch) throws Exception {
    var columns = new ArrayList<List<Object>>();
    for (ObjectInspector parameter : parameters) {
      columns.add(read(batch, parameter, rows));
    }
    var results = new Column(rows, result);
    var arguments = new GenericUDF.DeferredObject[parameters.length];
    for (int row = 0; row < rows; row++) {
      for (int i = 0; i < arguments.length; i++) {
        arguments[i] = new GenericUDF.DeferredJavaObject(columns.get(i).get(row));
      }
      results.add(function.evaluate(arguments));
    }
    return results.bytes();
  }

  private static ObjectInspector inspector(String name) {
    return TypeInfoUtils.getStandardWritableObjectInspectorFromTypeInfo(
        TypeInfoUtils.getTypeInfoFromTypeString(name));
  }

  private static String sqlType(ObjectInspector type) {
    if (type instanceof PrimitiveObjectInspector primitive) {
      return switch (primitive.getPrimitiveCategory()) {
        case BOOLEAN -> "bool";
        case BYTE, SHORT -> "int2";
        case INT -> "int4";
        case LONG -> "int8";
        case FLOAT -> "float4";
        case DOUBLE -> "float8";
        case DECIMAL -> "numeric";
        case BINARY -> "bytea";
        case DATE -> "date";
        case TIMESTAMP -> "timestamp";
        default -> "text";
      };
    }
    if (type instanceof ListObjectInspector list
        && list.getListElementObjectInspector() instanceof PrimitiveObjectInspector item) {
      return sqlType(item) + "[]";
    }
    return "jsonb";
  }

  /** Reads a column as Hive's own objects, and leaves the buffer just after it. */
  private static List<Object> read(ByteBuffer batch, ObjectInspector type, int rows) {
    int nulls = batch.position();
    int words = nulls + padded(rows);
    int data = words + rows * Long.BYTES;
    String kind = type instanceof ListObjectInspector ? "list" : sqlType(type);
    ObjectInspector given =
        switch (kind) {
          case "bool", "int2", "int4", "int8" ->
              PrimitiveObjectInspectorFactory.javaLongObjectInspector;
          case "float4", "float8" -> PrimitiveObjectInspectorFactory.javaDoubleObjectInspector;
          case "bytea" -> PrimitiveObjectInspectorFactory.javaByteArrayObjectInspector;
          default -> TEXT;
        };
    boolean isFixed = kind.matches("bool|int.|float.");
    var values = new ArrayList<Object>(rows);
    boolean converts = !kind.equals("list") && !type.getTypeName().equals("void");
    var converter = converts ? ObjectInspectorConverters.getConverter(given, type) : null;
    int end = data;
    for (int row = 0; row < rows; row++) {
      long word = batch.getLong(words + row * Long.BYTES);
      int start = end;
      end = isFixed ? data : data + (int) word;
      if (batch.get(nulls + row) != 0) {
        values.add(null);
      } else if (type instanceof ListObjectInspector list) {
        int count = (int) batch.position(start).getLong();
        values.add(read(batch, list.getListElementObjectInspector(), count));
      } else {
        Object value;
        if (isFixed) {
          value = kind.startsWith("float") ? (Object) Double.longBitsToDouble(word) : (Object) word;
        } else {
          var bytes = new byte[end - start];
          batch.get(start, bytes);
          value = given == TEXT ? new String(bytes, StandardCharsets.UTF_8) : bytes;
        }
        // The converter gives the same object each time.
        Object copy = ((PrimitiveObjectInspector) type).copyObject(converter.convert(value));
        if (copy == null) {
          throw new IllegalArgumentException("Hive has no " + type.getTypeName() + " " + value);
        }
        values.add(copy);
      }
    }
    batch.position(padded(end));
    return values;
  }

  /** Builds a column of results. */
  private static final class Column {
    private final ObjectInspector type;
    private final String kind;
    private final byte[] nulls;
    private final ByteBuffer words;
    private final ByteArrayOutputStream data = new ByteArrayOutputStream();

    Column(int rows, ObjectInspector type) {
      this.type = type;
      kind = sqlType(type);
      nulls = new byte[padded(rows)];
      words = buffer(new byte[rows * Long.BYTES]);
    }

    void add(Object value) {
      if (value == null) {
        nulls[words.position() / Long.BYTES] = 1;
      } else if (type instanceof PrimitiveObjectInspector primitive) {
        switch (kind) {
          case "bool", "int2", "int4", "int8" -> {
            words.putLong(PrimitiveObjectInspectorUtils.getLong(value, primitive));
            return;
          }
          case "float4", "float8" -> {
            words.putDouble(PrimitiveObjectInspectorUtils.getDouble(value, primitive));
            return;
          }
          case "bytea" ->
              data.writeBytes(PrimitiveObjectInspectorUtils.getBinary(value, primitive).copyBytes());
          default -> write(PrimitiveObjectInspectorUtils.getString(value, primitive));
        }
      } else if (type instanceof ListObjectInspector list && kind.endsWith("[]")) {
        List<?> items = list.getList(value);
        var column = new Column(items.size(), list.getListElementObjectInspector());
        items.forEach(column::add);
        data.writeBytes(buffer(new byte[Long.BYTES]).putLong(items.size()).array());
        data.writeBytes(column.bytes());
      } else {
        write(SerDeUtils.getJSONString(value, type));
      }
      words.putLong(data.size());
    }

    private void write(String text) {
      if (text == null) {
        nulls[words.position() / Long.BYTES] = 1;
      } else {
        data.writeBytes(text.getBytes(StandardCharsets.UTF_8));
      }
    }

    byte[] bytes() {
      var all = buffer(new byte[nulls.length + words.capacity() + padded(data.size())]);
      return all.put(nulls).put(words.array()).put(data.toByteArray()).array();
    }
  }

  private static byte[] text(String text) {
    var column = new Column(1, TEXT);
    column.add(text);
    return column.bytes();
  }

  private static ByteBuffer buffer(byte[] bytes) {
    return ByteBuffer.wrap(bytes).order(ByteOrder.LITTLE_ENDIAN);
  }

  private static int padded(int bytes) {
    return (bytes + Long.BYTES - 1) / Long.BYTES * Long.BYTES;
  }
}
