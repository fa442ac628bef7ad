<configuration>
  <include resource="org/springframework/boot/logging/logback/defaults.xml"/>
  <include resource="org/springframework/boot/logging/logback/console-appender.xml"/>
  <!-- The tests' fetchers fail on purpose. -->
  <logger name="org.springframework.graphql.execution" level="off"/>
  <root level="warn"><appender-ref ref="CONSOLE"/></root>
</configuration>
