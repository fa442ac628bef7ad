package com.example.protocols;

import dev.ratelimit.RateLimited;
import org.springaicommunity.mcp.annotation.McpTool;
import org.springframework.stereotype.Component;

@Component
public class Tools {
    @McpTool(description = "Searches the orders")
    @RateLimited(limit = "2/min")
    public String search() {
        return "found";
    }

    @McpTool(description = "Counts the orders")
    @RateLimited("api")
    public String count() {
        return "counted";
    }
}
