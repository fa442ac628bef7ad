<?xml version="1.0" encoding="UTF-8"?>
<project xmlns="http://maven.apache.org/POM/4.0.0" xmlns:xsi="http://www.w3.org/2001/XMLSchema-instance"
         xsi:schemaLocation="http://maven.apache.org/POM/4.0.0 https://maven.apache.org/xsd/maven-4.0.0.xsd">
  <modelVersion>4.0.0</modelVersion>
  <parent>
    <groupId>dev.ratelimit</groupId>
    <artifactId>ratelimit-parent</artifactId>
    <version>0.1.0-SNAPSHOT</version>
  </parent>
  <artifactId>ratelimit-core</artifactId>
  <name>ratelimit core</name>
  <description>The public types, the rules and the engine. It knows no web stack and no shared store.</description>

  <properties>
    <module.name>dev.ratelimit.core</module.name>
    <maven.deploy.skip>false</maven.deploy.skip>
    <maven.javadoc.skip>false</maven.javadoc.skip>
    <excludedGroups>tools,thread-orders</excludedGroups>
    <fray.version>0.9.2</fray.version>
  </properties>

  <dependencies>
    <dependency>
      <groupId>org.springframework</groupId>
      <artifactId>spring-context</artifactId>
    </dependency>
    <dependency>
      <groupId>org.jspecify</groupId>
      <artifactId>jspecify</artifactId>
    </dependency>
    <dependency>
      <groupId>io.github.resilience4j</groupId>
      <artifactId>resilience4j-timelimiter</artifactId>
      <version>${resilience4j.version}</version>
    </dependency>
    <dependency>
      <groupId>io.github.resilience4j</groupId>
      <artifactId>resilience4j-circuitbreaker</artifactId>
      <version>${resilience4j.version}</version>
    </dependency>
    <dependency>
      <groupId>com.github.ben-manes.caffeine</groupId>
      <artifactId>caffeine</artifactId>
    </dependency>
    <dependency>
      <groupId>org.springframework.security</groupId>
      <artifactId>spring-security-oauth2-core</artifactId>
      <optional>true</optional>
    </dependency>
    <dependency>
      <groupId>org.junit.jupiter</groupId>
      <artifactId>junit-jupiter</artifactId>
      <scope>test</scope>
    </dependency>
    <dependency>
      <groupId>org.assertj</groupId>
      <artifactId>assertj-core</artifactId>
      <scope>test</scope>
    </dependency>
    <dependency>
      <groupId>org.awaitility</groupId>
      <artifactId>awaitility</artifactId>
      <scope>test</scope>
    </dependency>
    <dependency>
      <groupId>org.yaml</groupId>
      <artifactId>snakeyaml</artifactId>
      <scope>test</scope>
    </dependency>
    <dependency>
      <groupId>org.pastalab.fray</groupId>
      <artifactId>fray-core</artifactId>
      <version>${fray.version}</version>
      <scope>test</scope>
      <exclusions>
        <!-- Only Fray's command line needs it. -->
        <exclusion>
          <groupId>com.github.ajalt.clikt</groupId>
          <artifactId>*</artifactId>
        </exclusion>
      </exclusions>
    </dependency>
  </dependencies>

  <profiles>
    <!-- For scripts/thread-orders, which makes the JVM that these tests need. -->
    <profile>
      <id>thread-orders</id>
      <properties>
        <groups>thread-orders</groups>
        <excludedGroups/>
        <surefire.timeout>900</surefire.timeout>
        <!-- What the JVM sets up only once takes steps too, so each test must find it as it did before. -->
        <surefire.runOrder>alphabetical</surefire.runOrder>
        <fray.folder>${project.build.directory}/fray</fray.folder>
        <jvm>${fray.folder}/jdk/bin/java</jvm>
        <argLine>-agentpath:${fray.folder}/libjvmti.so -javaagent:${fray.folder}/agent.jar</argLine>
      </properties>
      <dependencies>
        <dependency>
          <groupId>org.pastalab.fray.instrumentation</groupId>
          <artifactId>fray-instrumentation-jdk</artifactId>
          <version>${fray.version}</version>
          <scope>test</scope>
        </dependency>
        <dependency>
          <groupId>org.pastalab.fray</groupId>
          <artifactId>fray-jvmti-linux-x8664</artifactId>
          <version>${fray.version}</version>
          <scope>test</scope>
        </dependency>
      </dependencies>
    </profile>
  </profiles>
</project>
