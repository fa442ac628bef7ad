package dev.ratelimit.internal.store;

import java.util.List;

/** Decides claims. Stores wrap one another: failover, then leases and remembered refusals, then Redis. */
public interface Store {

    /**
     * Gives a verdict for each claim, in order. Claims that are stored together are charged all or nothing. If some
     * were charged elsewhere and one blocks, it is for the caller to give those back.
     */
    List<Verdict> acquire(List<Claim> claims, Patience patience);

    /** Changes a charged verdict in the store that granted it. If that store is unavailable the change is dropped. */
    void amend(Verdict granted, Amendment amendment, Patience patience);

    /**
     * Runs an operator's or the rebalancer's command.
     *
     * @throws StoreUnavailableException if the store didn't answer
     */
    List<Reading> execute(Command command);
}
