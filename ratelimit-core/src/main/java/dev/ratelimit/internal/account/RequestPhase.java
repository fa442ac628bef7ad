package dev.ratelimit.internal.account;

/** How far an account's request has come. It only moves down this list, and only while it is open. */
enum RequestPhase {
    /** Outside a request, where each call pays for itself. */
    NO_REQUEST,
    /** No filter of ours has seen the request, so nobody will report its end. */
    UNWATCHED,
    /** Open. What the filters charge is only reserved. */
    ARRIVED,
    /** Open. A call was refused, and the application may answer that by itself. */
    CALL_REFUSED,
    /** Open. The handler's own annotation refused it, so the request costs nothing, however it is answered. */
    HANDLER_REFUSED,
    /** Open. The handler's body has begun, so what the filters reserved stays paid. */
    BEGAN,
    /** It was answered. */
    ENDED,
    /** Its client left before it was answered. */
    CUT_SHORT;

    boolean isOpen() {
        return compareTo(ARRIVED) >= 0 && compareTo(BEGAN) <= 0;
    }

    RequestPhase towards(RequestPhase next) {
        return isOpen() && compareTo(next) < 0 ? next : this;
    }

    /** Whether a request that ends so was refused before its work began. */
    boolean isRefusedBy(Outcome outcome) {
        return this == HANDLER_REFUSED || (this == CALL_REFUSED && outcome.looksRefused());
    }
}
