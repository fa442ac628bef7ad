package dev.ratelimit.internal.redis.script;

import dev.ratelimit.internal.store.Call;
import dev.ratelimit.internal.store.Reading;
import dev.ratelimit.internal.store.RecordAccess;
import dev.ratelimit.internal.store.StoredRecord;
import dev.ratelimit.internal.time.MicroClock;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** One call of {@code records.lua}. */
public record RecordBatch(List<Call> calls, @Nullable MicroClock applicationClock) implements Batch {
    private static final byte READ = 0;
    private static final byte STOP = 1;
    private static final byte WRITE = 2;

    @Override
    public Invocation invocation() {
        BatchKeys keys = new BatchKeys(2 * calls.size());
        List<byte[]> arguments = new ArrayList<>(List.of(Invocation.timeArgument(applicationClock)));
        for (Call call : calls) {
            String caller = call.command().caller().digest();
            RecordAccess access = (RecordAccess) call.command().steps().get(0).bucket();
            RecordAccess.Write write = access.action() instanceof RecordAccess.Write is ? is : null;
            RecordAccess.Stop stop = access.action() instanceof RecordAccess.Stop is ? is : null;
            byte[] head = new byte[13];
            ByteBuffer.wrap(head)
                    .put(write != null ? WRITE : stop != null ? STOP : READ)
                    .putShort(keys.of(caller, access.id()).number)
                    .putShort(access.counterId() == null ? 0 : keys.of(caller, access.counterId()).number)
                    .putLong(write != null ? write.lifeMicros() : stop != null ? stop.unlessFingerprint() : 0);
            arguments.add(head);
            if (write != null) {
                arguments.addAll(
                        List.of(write.recordStart(), write.expectedCounter(), write.record(), write.counter()));
            }
        }
        return new Invocation(Script.RECORDS, keys.spelled(), arguments);
    }

    @Override
    public void complete(byte[] reply) {
        ByteBuffer in = ByteBuffer.wrap(reply);
        long nowMicros = in.getLong();
        for (Call call : calls) {
            Reading.Fit fit = in.get() == 0 ? Reading.Fit.NOW : Reading.Fit.LATER;
            call.complete(List.of(new StoredRecord(nowMicros, 0, readValue(in), readValue(in)).asReading(fit)));
        }
    }

    /** Its length in four bytes, and then the value. */
    public static byte[] readValue(ByteBuffer in) {
        byte[] value = new byte[in.getInt()];
        in.get(value);
        return value;
    }
}
