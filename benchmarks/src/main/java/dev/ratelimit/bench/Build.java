package dev.ratelimit.bench;

import dev.ratelimit.testing.Jvm;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import org.springframework.util.Assert;
import org.springframework.util.StringUtils;

/** One version of the library, under this build's benchmarks, fixtures and dependencies. */
record Build(String name, String classpath) {
    static final String RELEASE = "release";
    /** An early commit, which has neither WebFlux nor asynchronous calls. */
    static final String EARLY = "1b540c1";

    static final List<String> FIXED_HEAP = List.of("-Xms2g", "-Xmx2g", "-XX:+AlwaysPreTouch");

    static Build current() {
        return new Build("This build", Jvm.classpath());
    }

    /** This build, and then the commits of {@code -Dagainst} or else the usual ones. */
    static List<Build> currentAnd(String... usual) throws IOException {
        List<Build> builds = new ArrayList<>(List.of(current()));
        for (String commit :
                StringUtils.tokenizeToStringArray(System.getProperty("against", String.join(",", usual)), ",")) {
            builds.add(of(commit));
        }
        return builds;
    }

    private static Build of(String commit) throws IOException {
        boolean latest = commit.equals(RELEASE);
        Process script = new ProcessBuilder(
                        latest ? List.of("scripts/release-jar") : List.of("scripts/release-jar", commit))
                .inheritIO()
                .start();
        Assert.state(script.onExit().join().exitValue() == 0, "Could not build " + commit);
        Path directory = Path.of("target/release", latest ? "" : commit);
        return new Build(
                Files.readString(directory.resolve("commit")).substring(0, EARLY.length()),
                Jvm.classpathOfRelease(directory.resolve("ratelimit.jar")));
    }

    boolean isReactive() {
        return !name.equals(EARLY);
    }

    Process start(List<String> jvmOptions, Class<?> main, String... arguments) throws IOException {
        List<String> command = new ArrayList<>(List.of(Jvm.java()));
        command.addAll(jvmOptions);
        command.addAll(Options.given());
        command.addAll(List.of("-cp", classpath, main.getName()));
        command.addAll(List.of(arguments));
        return new ProcessBuilder(command).redirectErrorStream(true).start();
    }

    /** Runs a JVM that gives one answer and ends. */
    String ask(List<String> jvmOptions, Class<?> main, String... arguments) throws IOException {
        Process jvm = start(jvmOptions, main, arguments);
        Thread stop = new Thread(jvm::destroy);
        Runtime.getRuntime().addShutdownHook(stop);
        String answer = Jvm.answer(jvm);
        jvm.onExit().join();
        Runtime.getRuntime().removeShutdownHook(stop);
        return answer;
    }
}
