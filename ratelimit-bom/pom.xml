<?xml version="1.0" encoding="UTF-8"?>
<project xmlns="http://maven.apache.org/POM/4.0.0" xmlns:xsi="http://www.w3.org/2001/XMLSchema-instance"
         xsi:schemaLocation="http://maven.apache.org/POM/4.0.0 https://maven.apache.org/xsd/maven-4.0.0.xsd">
  <modelVersion>4.0.0</modelVersion>
  <parent>
    <groupId>dev.ratelimit</groupId>
    <artifactId>ratelimit-parent</artifactId>
    <version>0.1.0-SNAPSHOT</version>
  </parent>
  <artifactId>ratelimit-bom</artifactId>
  <packaging>pom</packaging>
  <name>ratelimit BOM</name>
  <description>The versions of ratelimit's libraries, and of nothing else.</description>

  <properties>
    <maven.deploy.skip>false</maven.deploy.skip>
  </properties>

  <dependencyManagement>
    <dependencies>
      <dependency>
        <groupId>dev.ratelimit</groupId>
        <artifactId>ratelimit-core</artifactId>
        <version>${project.version}</version>
      </dependency>
      <dependency>
        <groupId>dev.ratelimit</groupId>
        <artifactId>ratelimit-redis</artifactId>
        <version>${project.version}</version>
      </dependency>
      <dependency>
        <groupId>dev.ratelimit</groupId>
        <artifactId>ratelimit-postgres</artifactId>
        <version>${project.version}</version>
      </dependency>
      <dependency>
        <groupId>dev.ratelimit</groupId>
        <artifactId>ratelimit-spring-boot-autoconfigure</artifactId>
        <version>${project.version}</version>
      </dependency>
      <dependency>
        <groupId>dev.ratelimit</groupId>
        <artifactId>ratelimit-spring-boot-starter-core</artifactId>
        <version>${project.version}</version>
      </dependency>
      <dependency>
        <groupId>dev.ratelimit</groupId>
        <artifactId>ratelimit-spring-boot-starter</artifactId>
        <version>${project.version}</version>
      </dependency>
    </dependencies>
  </dependencyManagement>
</project>
