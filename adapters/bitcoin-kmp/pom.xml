<?xml version="1.0" encoding="UTF-8"?>
<project>
  <modelVersion>4.0.0</modelVersion>
  <groupId>psbtfarm</groupId>
  <artifactId>bitcoin-kmp-adapter</artifactId>
  <version>0</version>

  <properties>
    <bitcoin-kmp-jvm.version>0.30.0</bitcoin-kmp-jvm.version>
    <secp256k1-kmp-jni-jvm-linux.version>0.23.0</secp256k1-kmp-jni-jvm-linux.version>
  </properties>

  <dependencies>
    <dependency>
      <groupId>fr.acinq.bitcoin</groupId>
      <artifactId>bitcoin-kmp-jvm</artifactId>
      <version>${bitcoin-kmp-jvm.version}</version>
    </dependency>
    <dependency>
      <groupId>fr.acinq.secp256k1</groupId>
      <artifactId>secp256k1-kmp-jni-jvm-linux</artifactId>
      <version>${secp256k1-kmp-jni-jvm-linux.version}</version>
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
