package dev.ratelimit.internal.store;

import dev.ratelimit.internal.rule.Text;
import org.apache.commons.logging.Log;
import org.apache.commons.logging.LogFactory;

/** A final statement never changes, so a refund that comes after it is logged for someone to make good. */
public final class LateRefunds {

    private static final Log LOG = LogFactory.getLog(LateRefunds.class);

    private LateRefunds() {}

    /** Takes the wallet's answer to a refund or a settlement. */
    public static void report(Customer customer, Reading answer) {
        if (answer.stamp() > 0) {
            LOG.warn(
                    "A refund of " + answer.stamp() + " units of "
                            + customer.wallet().policy() + " to "
                            + Text.quote(customer.name())
                            + " was dropped, since its period is final or no longer stored. To make it good, grant them credit.");
        }
    }
}
