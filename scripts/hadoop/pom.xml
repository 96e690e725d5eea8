<?xml version="1.0" encoding="UTF-8"?>
<!-- Names the jars of the test cluster. Nothing is built from this file. -->
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <groupId>mrtools</groupId>
  <artifactId>test-cluster</artifactId>
  <version>1</version>
  <packaging>pom</packaging>

  <dependencies>
    <!-- Depends on all the daemons and clients. -->
    <dependency>
      <groupId>org.apache.hadoop</groupId>
      <artifactId>hadoop-minicluster</artifactId>
      <version>3.5.0</version>
    </dependency>
    <!-- The newest release of this module that resolved. It runs on the 3.5.0 runtime. -->
    <dependency>
      <groupId>org.apache.hadoop</groupId>
      <artifactId>hadoop-streaming</artifactId>
      <version>3.4.2</version>
    </dependency>
    <!-- Lz4Codec needs it, and Hadoop leaves it to the installation. -->
    <dependency>
      <groupId>at.yawk.lz4</groupId>
      <artifactId>lz4-java</artifactId>
      <version>1.14.1</version>
    </dependency>
  </dependencies>

  <build>
    <plugins>
      <plugin>
        <artifactId>maven-dependency-plugin</artifactId>
        <version>3.11.0</version>
        <configuration>
          <!-- The test jars carry site files that would override ours. -->
          <excludeClassifiers>tests</excludeClassifiers>
        </configuration>
      </plugin>
    </plugins>
  </build>
</project>
