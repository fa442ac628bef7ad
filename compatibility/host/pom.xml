<?xml version="1.0" encoding="UTF-8"?>
<!-- Not a module. scripts/hosts builds it with and without the starter, and with and without a Redis of its own. -->
<project xmlns="http://maven.apache.org/POM/4.0.0" xmlns:xsi="http://www.w3.org/2001/XMLSchema-instance"
         xsi:schemaLocation="http://maven.apache.org/POM/4.0.0 https://maven.apache.org/xsd/maven-4.0.0.xsd">
  <modelVersion>4.0.0</modelVersion>
  <parent>
    <groupId>org.springframework.boot</groupId>
    <artifactId>spring-boot-starter-parent</artifactId>
    <version>BOOT_VERSION</version>
    <relativePath/>
  </parent>
  <groupId>com.example</groupId>
  <artifactId>host</artifactId>
  <version>1</version>

  <dependencies>
    <dependency><groupId>org.springframework.boot</groupId><artifactId>spring-boot-starter-web</artifactId></dependency>
    <dependency><groupId>org.springframework.boot</groupId><artifactId>spring-boot-starter-actuator</artifactId></dependency>
    <dependency><groupId>org.springframework.boot</groupId><artifactId>spring-boot-starter-cache</artifactId></dependency>
    <dependency><groupId>org.springframework.boot</groupId><artifactId>spring-boot-starter-data-jpa</artifactId></dependency>
    <dependency><groupId>org.springframework.boot</groupId><artifactId>spring-boot-starter-security</artifactId></dependency>
    <dependency><groupId>com.h2database</groupId><artifactId>h2</artifactId></dependency>
  </dependencies>

  <profiles>
    <profile>
      <id>starter</id>
      <dependencies>
        <dependency>
          <groupId>dev.ratelimit</groupId>
          <artifactId>ratelimit-spring-boot-starter</artifactId>
          <version>0.1.0-SNAPSHOT</version>
        </dependency>
      </dependencies>
    </profile>
    <profile>
      <id>jdbc</id>
      <dependencies>
        <dependency><groupId>${session.group}</groupId><artifactId>${session.prefix}-jdbc</artifactId></dependency>
      </dependencies>
    </profile>
    <profile>
      <id>redis</id>
      <dependencies>
        <dependency><groupId>org.springframework.boot</groupId><artifactId>spring-boot-starter-data-redis</artifactId></dependency>
        <dependency><groupId>${session.group}</groupId><artifactId>${session.prefix}-data-redis</artifactId></dependency>
      </dependencies>
    </profile>
  </profiles>
</project>
