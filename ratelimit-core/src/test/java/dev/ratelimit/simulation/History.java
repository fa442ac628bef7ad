package dev.ratelimit.simulation;

import java.util.List;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/**
 * All that a {@link Judge} may know of a run.
 *
 * @param requests in order of arrival
 * @param trace differs between two runs in which anything happened differently
 */
record History(Setup setup, List<Request> requests, List<Fault> faults, long trace) {
    /** Whether anything was wrong with any node in that stretch. */
    boolean hasFaultIn(long from, long to) {
        for (Fault fault : faults) {
            if (fault.from() <= to && fault.to() >= from) {
                return true;
            }
        }
        return false;
    }

    long deathOf(int node) {
        for (Fault fault : faults) {
            if (fault.isKill() && fault.node() == node) {
                return fault.from();
            }
        }
        return Request.NEVER;
    }

    @Override
    public String toString() {
        return Stream.of(List.of(setup), faults, requests)
                .flatMap(List::stream)
                .map(Object::toString)
                .collect(Collectors.joining("\n"));
    }
}
