package dev.ratelimit.sample;

import dev.ratelimit.RateLimited;
import java.util.List;
import org.springframework.web.bind.annotation.GetMapping;
import org.springframework.web.bind.annotation.RequestParam;
import org.springframework.web.bind.annotation.RestController;

/** A query is charged for the most that it could return, and refunded what it didn't. */
@RestController
class ShopController {
    private static final List<String> PRODUCTS = List.of("hat", "scarf", "gloves");

    @GetMapping("/shop/products")
    @RateLimited(value = "shop", cost = "1 + #first", settle = "1 + #result.size()")
    public List<String> products(@RequestParam int first) {
        return PRODUCTS.stream().limit(first).toList();
    }
}
