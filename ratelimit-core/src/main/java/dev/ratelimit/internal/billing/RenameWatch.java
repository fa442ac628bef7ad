package dev.ratelimit.internal.billing;

import dev.ratelimit.internal.rule.Text;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.apache.commons.logging.Log;
import org.apache.commons.logging.LogFactory;
import org.jspecify.annotations.Nullable;

/**
 * Notices a rule or an application that was renamed in a rolling deployment. At start-up its old ledger was still in use, as
 * another application's would be. The difference shows only when the last old node has stopped.
 */
final class RenameWatch {
    private static final Log LOG = LogFactory.getLog(RenameWatch.class);
    // Several, since a busy node's beat may be late.
    private static final int MISSED_BEATS = 5;

    private record Seen(long beat, int missed) {}

    private final LedgerDirectory directory;
    private final String own;
    private final Map<String, Seen> others = new HashMap<>();
    private volatile @Nullable String problem;

    /** {@code alike} are the ledgers that were in use when this node began the empty ledger {@code own}. */
    RenameWatch(LedgerDirectory directory, String own, List<String> alike) {
        this.directory = directory;
        this.own = own;
        alike.forEach(other -> others.put(other, new Seen(0, 0)));
    }

    /** Call it once for each beat. It blocks. */
    synchronized void check() {
        String found = null;
        for (Map.Entry<String, Seen> other : others.entrySet()) {
            long beat = directory.beatOf(other.getKey());
            Seen last = other.getValue();
            int missed = beat == last.beat() ? Math.min(MISSED_BEATS, last.missed() + 1) : 0;
            other.setValue(new Seen(beat, missed));
            found = missed == MISSED_BEATS ? problemWith(other.getKey()) : found;
        }
        if (found != null && problem == null) {
            LOG.error(found);
        }
        problem = found;
    }

    private String problemWith(String other) {
        return "This node has begun the empty ledger " + Text.quote(own) + ", and now no live node uses the ledger "
                + Text.quote(other)
                + ", which has credit or running periods. If you renamed the rule or the application,"
                + " export the new ledger's statements, and write ledger: " + other
                + " on the rule to get its customers back. Otherwise write ledger: " + own + ".";
    }

    @Nullable
    String problem() {
        return problem;
    }
}
