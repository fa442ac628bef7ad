package com.example;

import dev.ratelimit.RateLimited;
import org.springframework.stereotype.Service;

@Service
public class Mail {
    public record Letter(String recipient) {}

    @RateLimited(limit = "1/day", key = "#letter.recipient", fallback = "postpone")
    public String send(Letter letter) {
        return "sent";
    }

    private String postpone(Letter letter) {
        return "postponed";
    }
}
