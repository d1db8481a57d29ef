<?xml version="1.0" encoding="UTF-8"?>
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>

  <groupId>picket</groupId>
  <artifactId>picket</artifactId>
  <version>0.2.0</version>
  <name>Picket</name>
  <description>Locks with fencing tokens, from a Picket server</description>

  <!-- There are no dependencies, and the plugins are those that your Maven comes with. -->
  <properties>
    <maven.compiler.source>17</maven.compiler.source>
    <maven.compiler.target>17</maven.compiler.target>
    <maven.compiler.release>17</maven.compiler.release>
    <project.build.sourceEncoding>UTF-8</project.build.sourceEncoding>
  </properties>
</project>
