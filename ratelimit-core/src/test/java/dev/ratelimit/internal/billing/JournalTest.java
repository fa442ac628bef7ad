package dev.ratelimit.internal.billing;

import static java.util.concurrent.CompletableFuture.completedFuture;
import static java.util.concurrent.CompletableFuture.failedFuture;
import static org.assertj.core.api.Assertions.assertThat;

import dev.ratelimit.internal.rule.Limit;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HashSet;
import java.util.List;
import java.util.Random;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** On a real disk. */
class JournalTest {
    private static final StatedTerms TERMS =
            StatedTerms.unknown(new Terms("", "", Terms.NO_ANCHOR, 10, 0, Limit.DAY_MICROS, 0));

    @TempDir
    private Path folder;

    private final List<String> booked = new ArrayList<>();
    private final Set<String> unreadable = new HashSet<>();
    private final Random random = new Random(0);

    private Journal open() {
        return new Journal(
                new DiskFolder(folder), () -> "test.", random::nextLong, Runnable::run, new Journal.Booker() {
                    @Override
                    public CompletableFuture<?> book(List<JournalEntry> entries) {
                        if (unreadable.contains(entries.get(0).customer())) {
                            return failedFuture(new UnreadableRecordException(""));
                        }
                        entries.forEach(entry ->
                                booked.add(entry.customer() + " " + ((JournalEntry.Use) entry.fact()).units()));
                        return completedFuture(true);
                    }

                    @Override
                    public void done(List<JournalEntry> entries) {}
                });
    }

    private Journal written(String... customers) {
        Journal journal = open();
        for (int i = 0; i < customers.length; i++) {
            journal.append(customers[i], new JournalEntry.Use(JournalEntry.SERVED_ALONE, null, 0, true, TERMS, i + 1));
        }
        return journal;
    }

    private Journal takeOver() {
        Journal next = open();
        next.adopt(name -> true);
        assertThat(next.book().join()).isTrue();
        next.tidy(false);
        return next;
    }

    private Path onlyFile() throws IOException {
        try (Stream<Path> files = Files.list(folder)) {
            return files.findFirst().orElseThrow();
        }
    }

    @Test
    void aFileIsTakenOverOnlyOnceItsNodeHasLetGo() {
        Journal live = written("a", "b");
        takeOver();
        assertThat(booked).isEmpty();
        live.tidy(true);
        takeOver();
        assertThat(booked).containsExactly("a 1", "b 2");
        assertThat(folder).isEmptyDirectory();
    }

    @Test
    void aLastEntryThatWasCutOffIsLeftOut() throws IOException {
        written("a", "b").tidy(true);
        byte[] bytes = Files.readAllBytes(onlyFile());
        Files.write(onlyFile(), Arrays.copyOf(bytes, bytes.length - 3));
        assertThat(takeOver().problem()).isNull();
        assertThat(booked).containsExactly("a 1");
        assertThat(folder).isEmptyDirectory();
    }

    @Test
    void aDamagedFileIsKeptAndNamed() throws IOException {
        written("a", "b", "c").tidy(true);
        byte[] bytes = Files.readAllBytes(onlyFile());
        bytes[bytes.length / 2]++;
        Files.write(onlyFile(), bytes);
        assertThat(takeOver().problem()).contains(onlyFile().getFileName().toString(), "damaged");
        assertThat(booked).containsExactly("a 1");
        assertThat(onlyFile()).hasBinaryContent(bytes);
    }

    @Test
    void aCustomerWhoseRecordIsUnreadableHoldsUpNobodyAndLosesNothing() {
        unreadable.add("a");
        written("a", "b", "a").tidy(true);
        takeOver();
        takeOver();
        assertThat(booked).containsExactly("b 2");
        unreadable.clear();
        takeOver();
        assertThat(booked).containsExactly("b 2", "a 1", "a 3");
        assertThat(folder).isEmptyDirectory();
    }
}
