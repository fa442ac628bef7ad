package dev.ratelimit.internal.billing;

import java.io.ByteArrayInputStream;
import java.io.ByteArrayOutputStream;
import java.io.DataInput;
import java.io.DataInputStream;
import java.io.DataOutput;
import java.io.DataOutputStream;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.Collection;
import java.util.List;
import java.util.Map;
import java.util.NavigableMap;
import java.util.TreeMap;
import java.util.zip.CRC32;
import org.jspecify.annotations.Nullable;

/** Writes and reads the parts that all of billing's stored forms share. */
final class Fields {
    /** The length and the checksum. */
    static final int FRAME_BYTES = 8;

    interface Writer<T> {
        void write(T value, DataOutput out) throws IOException;
    }

    interface Reader<T> {
        T read(DataInput in) throws IOException;
    }

    private Fields() {}

    static void write(DataOutput out, long... numbers) throws IOException {
        for (long number : numbers) {
            out.writeLong(number);
        }
    }

    static <T> void writeAll(DataOutput out, Collection<T> values, Writer<T> writer) throws IOException {
        out.writeInt(values.size());
        for (T value : values) {
            writer.write(value, out);
        }
    }

    static <T> List<T> readAll(DataInput in, Reader<T> reader) throws IOException {
        List<T> values = new ArrayList<>();
        for (int left = in.readInt(); left > 0; left--) {
            values.add(reader.read(in));
        }
        return values;
    }

    /** Whether the frame goes on. */
    static boolean hasMore(DataInput in) throws IOException {
        return in instanceof DataInputStream frame && frame.available() > 0;
    }

    static void writeMap(DataOutput out, Map<Long, Long> map) throws IOException {
        writeAll(out, map.entrySet(), (entry, same) -> write(out, entry.getKey(), entry.getValue()));
    }

    static NavigableMap<Long, Long> readMap(DataInput in) throws IOException {
        NavigableMap<Long, Long> map = new TreeMap<>();
        for (int left = in.readInt(); left > 0; left--) {
            map.put(in.readLong(), in.readLong());
        }
        return map;
    }

    /** The length of what follows and its CRC-32, and then the format's version and the value. */
    static <T> byte[] framed(int version, T value, Writer<T> writer) {
        ByteArrayOutputStream bytes = new ByteArrayOutputStream(256);
        try (DataOutputStream out = new DataOutputStream(bytes)) {
            out.writeLong(0);
            out.writeByte(version);
            writer.write(value, out);
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
        byte[] frame = bytes.toByteArray();
        ByteBuffer.wrap(frame)
                .putInt(frame.length - FRAME_BYTES)
                .putInt(checksum(frame, FRAME_BYTES, frame.length - FRAME_BYTES));
        return frame;
    }

    /** The bytes of the frame that begins there, or a negative number if it is cut off. */
    static int lengthAt(byte[] bytes, int from) {
        int length =
                bytes.length - from < FRAME_BYTES ? -1 : ByteBuffer.wrap(bytes).getInt(from);
        return length < 0 || length > bytes.length - from - FRAME_BYTES ? -1 : FRAME_BYTES + length;
    }

    /** Null if it is cut off, damaged or of another version. */
    static <T> @Nullable T unframed(int version, byte[] bytes, int from, Reader<T> reader) {
        int length = lengthAt(bytes, from) - FRAME_BYTES;
        int start = from + FRAME_BYTES;
        if (length < 1
                || ByteBuffer.wrap(bytes).getInt(from + Integer.BYTES) != checksum(bytes, start, length)
                || bytes[start] != version) {
            return null;
        }
        try {
            return reader.read(new DataInputStream(new ByteArrayInputStream(bytes, start + 1, length - 1)));
        } catch (IOException e) {
            return null;
        }
    }

    private static int checksum(byte[] bytes, int from, int length) {
        CRC32 sum = new CRC32();
        sum.update(bytes, from, length);
        return (int) sum.getValue();
    }
}
