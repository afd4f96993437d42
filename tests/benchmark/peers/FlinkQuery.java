import java.io.IOException;
import java.io.StringReader;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Properties;
import java.util.Set;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.table.api.Schema;
import org.apache.flink.table.api.Table;
import org.apache.flink.table.api.TableDescriptor;
import org.apache.flink.table.api.TableEnvironment;

/**
 * Runs a Nexmark query to the end of its input.
 *
 * <p>FlinkQuery SQL_FOLDER QUERY WORK (files DATA OUTPUT | kafka BROKERS BIDS OUTPUT)
 */
public class FlinkQuery {
    /** Mini-batches speed up window aggregates, and slow down regular joins. */
    private static final Set<String> MINI_BATCHED = Set.of("q5", "q8", "q11", "tumble");

    public static void main(String[] args) throws Exception {
        Path folder = Path.of(args[0]);
        String query = args[1];
        Ends ends = args[3].equals("kafka")
                ? new Topics(args[4], args[5], args[6])
                : new Folders(args[4], args[5]);
        String select = Files.readString(folder.resolve(query + ".sql")).replaceAll(";\\s*$", "");

        TableEnvironment flink = TableEnvironment.create(settings(folder, query, args[2]));
        for (String statement : tables(folder, select, ends).strip().split(";")) {
            flink.executeSql(statement);
        }
        Table result = flink.sqlQuery(select);
        flink.createTemporaryTable("sink", ends.sink().schema(schemaOf(result)).build());
        result.executeInsert("sink").await();
        System.exit(0);
    }

    static Configuration settings(Path folder, String query, String work) throws IOException {
        Properties file = new Properties();
        file.load(new StringReader(Files.readString(folder.resolve("settings.properties"))));
        Configuration settings = new Configuration();
        for (String key : file.stringPropertyNames()) {
            settings.setString(key, file.getProperty(key).replace("${WORK}", work));
        }
        settings.setString("table.exec.mini-batch.enabled", "" + MINI_BATCHED.contains(query));
        return settings;
    }

    static String tables(Path folder, String select, Ends ends) throws IOException {
        String tables = Files.readString(folder.resolve("tables.sql"));
        for (String table : List.of("person", "auction", "bid")) {
            tables = tables.replace("${" + table + "}", ends.source(table));
        }
        // A watermark makes Flink parse every timestamp, so only queries with windows have one.
        boolean hasWindows = select.matches("(?s).*(TUMBLE|HOP|SESSION)\\(.*");
        return hasWindows ? tables : tables.replaceAll(",\\s*WATERMARK FOR .*", "");
    }

    /** The result's columns as plain types, which are no longer time attributes. */
    static Schema schemaOf(Table result) {
        Schema.Builder schema = Schema.newBuilder();
        for (var column : result.getResolvedSchema().getColumns()) {
            String type = column.getDataType().getLogicalType().asSerializableString();
            schema.column(column.getName(), type);
        }
        return schema.build();
    }

    static String literal(String text) {
        return "'" + text.replace("'", "''") + "'";
    }

    interface Ends {
        /** The options of a table, as SQL. */
        String source(String table);

        TableDescriptor.Builder sink();
    }

    record Folders(String data, String output) implements Ends {
        @Override
        public String source(String table) {
            String path = literal("file://" + data + "/" + table + ".jsonl");
            return "'connector' = 'filesystem', 'format' = 'json', 'path' = " + path;
        }

        @Override
        public TableDescriptor.Builder sink() {
            return TableDescriptor.forConnector("filesystem")
                    .option("path", "file://" + output)
                    .format("buffered-json")
                    .option("buffered-json.encode.decimal-as-plain-number", "true");
        }
    }

    /** For the queries that read nothing but bids. */
    record Topics(String brokers, String bids, String output) implements Ends {
        @Override
        public String source(String table) {
            return """
                'connector' = 'kafka', 'format' = 'json',
                'properties.bootstrap.servers' = %s, 'topic' = %s,
                'scan.startup.mode' = 'earliest-offset', 'scan.bounded.mode' = 'latest-offset',
                'properties.isolation.level' = 'read_committed',
                'properties.max.poll.records' = '2000', 'properties.receive.buffer.bytes' = '-1'
                """.formatted(literal(brokers), literal(bids));
        }

        @Override
        public TableDescriptor.Builder sink() {
            return TableDescriptor.forConnector("kafka")
                    .option("properties.bootstrap.servers", brokers)
                    .option("topic", output)
                    .format("json")
                    .option("json.encode.decimal-as-plain-number", "true")
                    .option("sink.delivery-guarantee", "exactly-once")
                    .option("sink.transactional-id-prefix", output)
                    .option("properties.transaction.timeout.ms", "600000")
                    .option("properties.send.buffer.bytes", "-1")
                    .option("properties.batch.size", "524288")
                    .option("properties.linger.ms", "50");
        }
    }
}
