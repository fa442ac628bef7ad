package com.example.host;

import jakarta.servlet.http.HttpSession;
import java.util.concurrent.atomic.AtomicInteger;
import org.springframework.cache.annotation.Cacheable;
import org.springframework.web.bind.annotation.GetMapping;
import org.springframework.web.bind.annotation.RestController;

@RestController
public class Clinic {
    private final AtomicInteger lookUps = new AtomicInteger();
    private final Pets pets;

    public Clinic(Pets pets) {
        this.pets = pets;
    }

    @GetMapping("/pet")
    @Cacheable("pets")
    public Pet pet() {
        return pets.save(new Pet());
    }

    @GetMapping("/count")
    @Cacheable("counts")
    public String count() {
        return "looked up " + lookUps.incrementAndGet();
    }

    @GetMapping("/visits")
    public String visits(HttpSession session) {
        session.setAttribute("visits", session.getAttribute("visits") + " again");
        return session.getClass().getSimpleName() + " " + session.getAttribute("visits");
    }
}
