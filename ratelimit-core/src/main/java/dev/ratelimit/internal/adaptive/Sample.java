package dev.ratelimit.internal.adaptive;

/**
 * What a pool did in one stretch of time.
 *
 * @param running how many calls ran at once, on average
 * @param peak the most that ran at once
 */
public record Sample(long micros, double running, int peak, int completed, int shed) {

    public double perMicro() {
        return completed / (double) micros;
    }

    /** By Little's law, which needs no timer on each call and holds for any mix of quick and slow ones. */
    public double latencyMicros() {
        return running / perMicro();
    }
}
