<?xml version="1.0" encoding="UTF-8"?>
<!-- An entity with no annotation, whose repository Spring Data drops when it sees two stores. -->
<entity-mappings xmlns="https://jakarta.ee/xml/ns/persistence/orm" version="3.1">
  <entity class="com.example.host.Pet" access="FIELD">
    <attributes><id name="name"/></attributes>
  </entity>
</entity-mappings>
