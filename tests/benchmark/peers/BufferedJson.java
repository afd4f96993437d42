import java.io.BufferedOutputStream;
import java.io.IOException;
import java.io.OutputStream;
import java.util.Set;
import org.apache.flink.api.common.serialization.BulkWriter;
import org.apache.flink.api.common.serialization.SerializationSchema;
import org.apache.flink.configuration.ConfigOption;
import org.apache.flink.configuration.ReadableConfig;
import org.apache.flink.connector.file.table.factories.BulkWriterFormatFactory;
import org.apache.flink.core.fs.FSDataOutputStream;
import org.apache.flink.formats.json.JsonFormatFactory;
import org.apache.flink.table.connector.ChangelogMode;
import org.apache.flink.table.connector.format.EncodingFormat;
import org.apache.flink.table.connector.sink.DynamicTableSink;
import org.apache.flink.table.data.RowData;
import org.apache.flink.table.factories.DynamicTableFactory;
import org.apache.flink.table.types.DataType;

/** Flink's own JSON encoder behind a buffer. Its stock file sink makes two system calls a row. */
public class BufferedJson implements BulkWriterFormatFactory {
    private static final int BUFFER_BYTES = 1 << 16;

    @Override
    public String factoryIdentifier() {
        return "buffered-json";
    }

    @Override
    public Set<ConfigOption<?>> requiredOptions() {
        return Set.of();
    }

    @Override
    public Set<ConfigOption<?>> optionalOptions() {
        return new JsonFormatFactory().optionalOptions();
    }

    @Override
    public EncodingFormat<BulkWriter.Factory<RowData>> createEncodingFormat(
            DynamicTableFactory.Context table, ReadableConfig options) {
        var json = new JsonFormatFactory().createEncodingFormat(table, options);
        return new EncodingFormat<>() {
            @Override
            public ChangelogMode getChangelogMode() {
                return ChangelogMode.insertOnly();
            }

            @Override
            public BulkWriter.Factory<RowData> createRuntimeEncoder(
                    DynamicTableSink.Context sink, DataType type) {
                return new Writers(json.createRuntimeEncoder(sink, type));
            }
        };
    }

    record Writers(SerializationSchema<RowData> json) implements BulkWriter.Factory<RowData> {
        @Override
        public BulkWriter<RowData> create(FSDataOutputStream file) throws IOException {
            try {
                json.open(null);
            } catch (Exception cause) {
                throw new IOException(cause);
            }
            return new Writer(json, new BufferedOutputStream(file, BUFFER_BYTES));
        }
    }

    record Writer(SerializationSchema<RowData> json, OutputStream out)
            implements BulkWriter<RowData> {
        @Override
        public void addElement(RowData row) throws IOException {
            out.write(json.serialize(row));
            out.write('\n');
        }

        @Override
        public void flush() throws IOException {
            out.flush();
        }

        @Override
        public void finish() throws IOException {
            out.flush();
        }
    }
}
