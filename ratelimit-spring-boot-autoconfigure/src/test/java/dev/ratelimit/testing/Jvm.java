package dev.ratelimit.testing;

import java.io.File;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import org.springframework.util.Assert;

/** Starts and talks to other JVMs. */
public final class Jvm {
    private static final String ANSWER = "answer: ";

    private Jvm() {}

    public static String java() {
        return Path.of(System.getProperty("java.home"), "bin", "java").toString();
    }

    public static String classpath() {
        return System.getProperty("java.class.path");
    }

    /** This JVM's classpath, with the starter replaced by the jar that {@code scripts/release-jar} built. */
    public static String classpathOfRelease(Path jar) {
        Assert.state(Files.exists(jar), jar + " is missing. Run scripts/release-jar.");
        List<String> entries = List.of(classpath().split(File.pathSeparator));
        List<String> others = entries.stream()
                .filter(
                        entry -> !entry.matches(
                                ".*ratelimit-(core|redis|postgres|spring-boot-autoconfigure)(/target/classes|-[\\d.]+(-SNAPSHOT)?\\.jar)"))
                .toList();
        Assert.state(others.size() == entries.size() - 4, "The starter's four modules are not on the classpath once");
        return jar + File.pathSeparator + String.join(File.pathSeparator, others);
    }

    /** For the other JVM to call. Its log shares the stream. */
    public static void tell(Object answer) {
        System.out.println(ANSWER + answer);
    }

    public static String answer(Process process) throws IOException {
        StringBuilder log = new StringBuilder();
        for (String line;
                (line = process.inputReader().readLine()) != null;
                log.append(line).append('\n')) {
            if (line.startsWith(ANSWER)) {
                return line.substring(ANSWER.length());
            }
        }
        throw new IllegalStateException("The other JVM ended:\n" + log);
    }
}
