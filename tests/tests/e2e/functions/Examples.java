import org.apache.hadoop.hive.ql.exec.UDF;
import org.apache.hadoop.hive.ql.udf.UDFType;

/** Functions as a user of Hive would write them, and some that misbehave. */
@SuppressWarnings("deprecation")
public final class Examples {
  private Examples() {}

  public static final class Describe extends UDF {
    public String evaluate(String text) {
      System.out.println("noise");
      return text == null ? "nothing" : "<" + text + ">";
    }

    public long evaluate(int a, int b) {
      return (long) a / b;
    }
  }

  @UDFType(stateful = true)
  public static final class Counter extends UDF {
    private int calls;

    public int evaluate() {
      return ++calls;
    }
  }

  public static final class Misbehave extends UDF {
    public int evaluate(int how) throws InterruptedException {
      if (how == 1) {
        Runtime.getRuntime().halt(1);
      }
      Thread.sleep(how == 2 ? Long.MAX_VALUE : 0);
      return how;
    }
  }
}
