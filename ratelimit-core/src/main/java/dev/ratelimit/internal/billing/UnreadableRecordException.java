package dev.ratelimit.internal.billing;

/** What is stored of a customer can't be read. It is left as it is. */
final class UnreadableRecordException extends RuntimeException {
    private static final long serialVersionUID = 1L;

    UnreadableRecordException(String message) {
        super(message, null, false, false);
    }
}
