package dev.ratelimit.sample;

import dev.ratelimit.Billing;
import dev.ratelimit.Statement;
import java.security.Principal;
import java.time.LocalDate;
import java.util.Map;
import org.jspecify.annotations.Nullable;
import org.springframework.http.HttpStatus;
import org.springframework.http.ProblemDetail;
import org.springframework.web.bind.annotation.ExceptionHandler;
import org.springframework.web.bind.annotation.GetMapping;
import org.springframework.web.bind.annotation.PostMapping;
import org.springframework.web.bind.annotation.RequestBody;
import org.springframework.web.bind.annotation.RestController;
import org.springframework.web.server.ResponseStatusException;

/** Takes top-ups and cancellations from a payment provider, and shows customers where they stand. */
@RestController
class BillingController {

    private final Billing billing;

    record Payment(String id, String organisation, long tokens) {}

    record Cancellation(String organisation) {}

    BillingController(Billing billing) {
        this.billing = billing;
    }

    @PostMapping("/webhooks/payments")
    boolean paid(@RequestBody Payment payment) {
        return billing.grant("monthly-tokens", payment.organisation(), payment.id(), payment.tokens(), null);
    }

    @GetMapping("/v1/statement")
    Statement statement(@Nullable Principal user) {
        return billing.statement("monthly-tokens", organisationOf(user));
    }

    @GetMapping("/v1/days")
    Map<LocalDate, Long> days(@Nullable Principal user) {
        return billing.statement("monthly-tokens", organisationOf(user)).getDays();
    }

    @PostMapping("/webhooks/cancellations")
    Statement cancelled(@RequestBody Cancellation cancellation) {
        return billing.closePeriod("monthly-tokens", cancellation.organisation());
    }

    private static String organisationOf(@Nullable Principal user) {
        String organisation = user == null ? null : Accounts.organisationOf(user.getName());
        if (organisation == null) {
            throw new ResponseStatusException(HttpStatus.FORBIDDEN);
        }
        return organisation;
    }

    /** A provider sends its webhook again after a 503. */
    @ExceptionHandler({IllegalArgumentException.class, IllegalStateException.class})
    ProblemDetail explain(RuntimeException failure) {
        return ProblemDetail.forStatusAndDetail(
                failure instanceof IllegalStateException ? HttpStatus.SERVICE_UNAVAILABLE : HttpStatus.BAD_REQUEST,
                failure.getMessage());
    }
}
