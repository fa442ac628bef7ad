package dev.ratelimit.internal.insight;

import java.io.BufferedInputStream;
import java.io.BufferedOutputStream;
import java.io.ByteArrayInputStream;
import java.io.ByteArrayOutputStream;
import java.io.DataInputStream;
import java.io.DataOutputStream;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.util.HashMap;
import java.util.HashSet;
import java.util.Map;
import java.util.Set;
import java.util.zip.DeflaterOutputStream;
import java.util.zip.InflaterInputStream;

/**
 * This node's totals of all rules, as one more summary for each step. It names no caller. With it, finding the rules
 * that refuse takes one read for each step, however many rules there are. The lock of {@link Insight} guards it.
 */
final class RuleTotals {
    /** They are kept under this name, which no rule can have. Part of the stored format. */
    static final String NAME = "all rules";

    // The version of a Traffic is never this.
    private static final int VERSION = -1;

    private record Slot(Step step, long startMillis) {}

    private final Map<Slot, Map<String, AllRules.Counts>> bySlot = new HashMap<>();
    private final Set<Slot> changed = new HashSet<>();

    void note(String rule, Step step, Traffic summary) {
        Slot slot = new Slot(step, summary.startMillis);
        bySlot.computeIfAbsent(slot, same -> new HashMap<>())
                .put(rule, new AllRules.Counts(summary.totals.allowed, summary.totals.refused, summary.hasShadow()));
        changed.add(slot);
    }

    /** Every rule must have been noted as of the given time or later, since a step that had ended by then is dropped. */
    void saveTo(SummaryHistory history, long notedMillis) {
        bySlot.forEach((slot, rules) -> {
            if (changed.remove(slot)) {
                history.put(NAME, slot.step(), slot.startMillis(), bytesOf(rules));
            }
        });
        bySlot.keySet().removeIf(slot -> slot.startMillis() + 2 * slot.step().millis <= notedMillis);
    }

    /** Part of the stored format. */
    private static byte[] bytesOf(Map<String, AllRules.Counts> rules) {
        ByteArrayOutputStream bytes = new ByteArrayOutputStream();
        try (DataOutputStream out = new DataOutputStream(new BufferedOutputStream(new DeflaterOutputStream(bytes)))) {
            out.writeByte(VERSION);
            out.writeInt(rules.size());
            for (Map.Entry<String, AllRules.Counts> rule : rules.entrySet()) {
                out.writeUTF(rule.getKey());
                out.writeLong(rule.getValue().allowed());
                out.writeLong(rule.getValue().refused());
                out.writeBoolean(rule.getValue().hasShadow());
            }
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
        return bytes.toByteArray();
    }

    /** Empty if the bytes are no such summary. */
    static Map<String, AllRules.Counts> read(byte[] bytes) {
        try (DataInputStream in = new DataInputStream(
                new BufferedInputStream(new InflaterInputStream(new ByteArrayInputStream(bytes))))) {
            Map<String, AllRules.Counts> rules = new HashMap<>();
            for (int left = in.readByte() == VERSION ? in.readInt() : 0; left > 0; left--) {
                rules.put(in.readUTF(), new AllRules.Counts(in.readLong(), in.readLong(), in.readBoolean()));
            }
            return rules;
        } catch (IOException e) {
            return Map.of();
        }
    }
}
