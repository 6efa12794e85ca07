<?xml version="1.0" encoding="UTF-8"?>
<project>
  <modelVersion>4.0.0</modelVersion>
  <groupId>psbtfarm</groupId>
  <artifactId>bitcoin-kmp-adapter</artifactId>
  <version>0</version>

  <dependencies>
    <dependency>
      <groupId>fr.acinq.bitcoin</groupId>
      <artifactId>bitcoin-kmp-jvm</artifactId>
      <version>0.30.0</version>
    </dependency>
    <dependency>
      <groupId>fr.acinq.secp256k1</groupId>
      <artifactId>secp256k1-kmp-jni-jvm-linux</artifactId>
      <version>0.23.0</version>
    </dependency>
    <!-- For the kit. -->
    <dependency>
      <groupId>com.google.code.gson</groupId>
      <artifactId>gson</artifactId>
      <version>2.13.2</version>
    </dependency>
  </dependencies>

  <build>
    <plugins>
      <plugin>
        <artifactId>maven-dependency-plugin</artifactId>
        <version>3.8.1</version>
      </plugin>
    </plugins>
  </build>
</project>
